import { once } from "node:events";
import { codecs, defaultLimits } from "toolferry/protocol";
import WebSocket from "ws";
import { until } from "./pair.js";

/** A tool as a raw client declares it. */
export const rawTool = (name: string, traits: object = {}) => ({ name, inputSchema: { type: "object" }, ...traits });

/**
 * A client that is nothing but a socket: it sends what it is given and keeps what arrives. It speaks plain JSON, with
 * none of the SDK's code, unless `codec` is `msgpack`. Give it to `own` from `startServer`, which closes it.
 */
export class RawClient {
  /** Frames that have arrived and that `next` has not taken. */
  readonly inbox: any[] = [];
  readonly closed: Promise<{ code: number; reason: string }>;
  welcome: any;
  #pings = 0;

  /** Opens a socket, and says nothing. */
  static async open(url: string, { codec = "json", ...socketOptions }: any = {}) {
    const client = new RawClient(new WebSocket(url, `toolferry.v1.${codec}`, socketOptions));
    await once(client.socket, "open");
    return client;
  }

  /** Opens a socket, says `Hello` with these fields, and waits for `Welcome`. */
  static async greet(url: string, hello: object = {}, options: any = {}) {
    const client = await RawClient.open(url, options);
    client.send({ type: "Hello", ...hello });
    client.welcome = await client.next("Welcome");
    return client;
  }

  constructor(readonly socket: WebSocket) {
    socket.on("message", (data: Buffer, binary) => {
      const frames = binary ? codecs.msgpack.decode(data, defaultLimits) : [JSON.parse(String(data))].flat();
      for (const frame of frames) this.inbox.push(frame);
    });
    // Every error is followed by `close`, which is what tests look at.
    socket.on("error", () => {});
    this.closed = new Promise((resolve) =>
      socket.on("close", (code, reason) => resolve({ code, reason: `${reason}` })),
    );
  }

  /** Sends these frames as one message. */
  send(...frames: any[]) {
    if (this.socket.protocol === codecs.msgpack.subprotocol) this.socket.send(codecs.msgpack.encode(frames));
    else this.socket.send(JSON.stringify(frames.length === 1 ? frames[0] : frames));
  }

  /** Takes the oldest frame of this type, waiting for one if need be. */
  next(type: string): Promise<any> {
    return until(() => {
      const index = this.inbox.findIndex((frame) => frame.type === type);
      if (index < 0) throw new Error(`No ${type} came. Unread: ${JSON.stringify(this.inbox).slice(0, 500)}`);
      return this.inbox.splice(index, 1)[0];
    });
  }

  /** Waits until the server has handled all that was sent, then takes every frame that it had sent by then. */
  async sync(): Promise<any[]> {
    this.send({ type: "Ping", id: ++this.#pings });
    await this.next("Pong");
    return this.inbox.splice(0);
  }

  /** Sends `Listen`, and returns the `Listening`. */
  listen(conversationId: string, tools: unknown[] = [], fields: object = {}) {
    this.send({ type: "Listen", conversationId, tools, ...fields });
    return this.next("Listening");
  }

  /** Replies to a forward, with its ticket unless `fields` has `ticket: undefined`. */
  reply({ conversationId, listenerId, callId, ticket }: any, output?: unknown, fields: object = {}) {
    this.send({ type: "ReplyToTool", conversationId, listenerId, callId, ticket, output, ...fields });
  }

  /** Drops the socket, with no `Goodbye` and no close frame. */
  close() {
    this.socket.terminate();
    return this.closed;
  }
}
