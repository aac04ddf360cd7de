import { joinBytes } from "./pieces.js";

/** A browser transforms a write whole, so small writes keep the output from running far past its bound. */
const WRITE_BYTES = 32 * 1024;

/** Whether this runtime has the streams that {@link deflate} and {@link inflate} use. */
export const CAN_DEFLATE = "CompressionStream" in globalThis;

/** The zlib form of `data`, or `undefined` if that takes more than `maxBytes`. */
export const deflate = (data: Uint8Array, maxBytes: number): Promise<Uint8Array | undefined> =>
  transform(new CompressionStream("deflate"), data, maxBytes);

/** What `data` unpacks to, or `undefined` if it is damaged or unpacks to more than `maxBytes`. */
export const inflate = (data: Uint8Array, maxBytes: number): Promise<Uint8Array | undefined> =>
  transform(new DecompressionStream("deflate"), data, maxBytes);

async function transform(stream: GenericTransformStream, data: Uint8Array, maxBytes: number) {
  const feed = async (): Promise<void> => {
    const writer = stream.writable.getWriter();
    for (let start = 0; start < data.length; start += WRITE_BYTES)
      await writer.write(data.subarray(start, start + WRITE_BYTES));
    await writer.close();
  };
  // A failure reaches the reader too.
  feed().catch(() => {});
  const reader: ReadableStreamDefaultReader<Uint8Array> = stream.readable.getReader();
  const parts: Uint8Array[] = [];
  try {
    for (let length = 0; length <= maxBytes; ) {
      const { value } = await reader.read();
      if (!value) return joinBytes(parts);
      parts.push(value);
      length += value.length;
    }
    await reader.cancel();
  } catch {
    // The data is damaged.
  }
  return undefined;
}
