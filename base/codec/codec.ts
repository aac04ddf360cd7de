import type { WireLimits } from "../../protocol/limits.js";

/** The short name of a codec, as in the client's `codec` option. */
export type CodecName = "msgpack" | "json";

/** A frame as a codec sees it: plain data, whose properties may be `undefined` (and are then left out). */
export interface RawFrame {
  type: string;
}

/** Turns frames into one WebSocket message and back. */
export interface Codec {
  readonly name: CodecName;
  /** The WebSocket subprotocol that selects this codec. */
  readonly subprotocol: string;
  /** Whether its messages are binary rather than text. */
  readonly binary: boolean;
  /**
   * Encodes one message: the frame itself if there is only one, otherwise an array of frames. The caller owns the
   * result, which may be a view of `into` if the message fits there.
   */
  encode(frames: readonly RawFrame[], into?: Uint8Array): Uint8Array | string;
  /**
   * The frames of a message, with named fields, not yet checked against their schemas.
   * Decoded bytes may share memory with `message`.
   * @throws DecodeError
   */
  decode(message: Uint8Array | string, limits: WireLimits): unknown[];
}

/** A message that is not in its codec's format, or that would cost too much to decode. */
export class DecodeError extends Error {
  override readonly name = "DecodeError";

  constructor(
    message: string,
    /** The message is over a limit, rather than malformed. */
    readonly tooLarge = false,
  ) {
    super(message);
  }
}
