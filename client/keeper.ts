// What a client needs of a state that outlives its process. client/os/state implements it, so a browser loads none of it.

import type { ToolferryError } from "../protocol/errors.js";
import type { ClientFrame, ServerFrame } from "../protocol/frames.js";
import type { Device } from "./device.js";
import type { Listener, ListenOptions } from "./listener.js";
import type { Session } from "./session.js";

/** What a keeper needs of its client. */
export interface KeptClient {
  readonly url: string;
  readonly maxOpenCalls: number;
  report(error: ToolferryError): void;
}

/** A frame that the application's code receives through a listener, once and in order. */
export type NumberedFrame = ServerFrame<"Message" | "CallUpdate">;

/**
 * Saves one client's session, and takes up the previous process's. A listener of that process is *awaited* until
 * this process listens in its place.
 */
export interface Keeper {
  /** The previous process's session, until the first `Welcome`. */
  readonly resume: ClientFrame<"Hello">["resume"];
  /** The awaited listeners, which the server must keep. */
  readonly awaited: ClientFrame<"Reconcile">["listeners"];
  /** Called for each `Welcome`, before anything else is sent. */
  welcomed(session: Session, welcome: ServerFrame<"Welcome">): void;
  /** Sees each frame from the server. True if the frame is for an awaited listener, and needs nothing more now. */
  intercepts(frame: ServerFrame): boolean;
  /** The same for a numbered frame, when its turn has come. */
  withholds(frame: NumberedFrame): boolean;
  /** Gives a new listener its saved grants. `context` is that of a device's invitation. */
  made(listener: Listener, options: ListenOptions, context: unknown): void;
  /** The `listenerId` to register with: an awaited listener's, or else a new one. */
  registering(listener: Listener): number;
  unregistered(listenerId: number): void;
  /** Has the device join the conversations in which it is awaited. */
  standingBy(device: Device): void;
  declined(frame: ClientFrame<"Decline">): void;
  /** The client has closed. Unless it said `Goodbye`, the next process can still resume its session. */
  stop(saidGoodbye: boolean): void;
}
