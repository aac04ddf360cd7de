import { joinBytes, MAX_BLOCK_BYTES } from "./pieces.js";

/** A browser unpacks a write whole, so small writes keep the output from running far past its bound. */
const WRITE_BYTES = 32 * 1024;

/**
 * Node's own zlib is used where it exists, because Node's streams take a turn of the event loop for every 16 KiB, which
 * is slow on a busy server. It is not imported, so that a bundle for a browser has nothing of Node's.
 */
const zlib = globalThis.process?.getBuiltinModule?.("zlib");

export const CAN_DEFLATE = zlib !== undefined || "CompressionStream" in globalThis;

/** The zlib form of `data`, or `undefined` if that takes more than `maxBytes`. */
export function deflate(data: Uint8Array, maxBytes: number): Promise<Uint8Array | undefined> {
  if (!zlib) return transform(new CompressionStream("deflate"), data, data.length, maxBytes);
  return new Promise((resolve) =>
    zlib.deflate(data, { chunkSize: MAX_BLOCK_BYTES }, (error, packed) =>
      resolve(error || packed.length > maxBytes ? undefined : packed),
    ),
  );
}

/** What `data` unpacks to, or `undefined` if it is damaged or unpacks to more than `maxBytes`. */
export const inflate = (data: Uint8Array, maxBytes: number): Promise<Uint8Array | undefined> =>
  transform(new DecompressionStream("deflate"), data, WRITE_BYTES, maxBytes);

/** Whether {@link inflateAtOnce} can be used. */
export const INFLATES_AT_ONCE = zlib !== undefined;

/** The same as {@link inflate}, in about a millisecond for a block. */
export function inflateAtOnce(data: Uint8Array, maxBytes: number): Uint8Array | undefined {
  try {
    return zlib.inflateSync(data, { maxOutputLength: maxBytes });
  } catch {
    return undefined;
  }
}

async function transform(stream: GenericTransformStream, data: Uint8Array, step: number, maxBytes: number) {
  const feed = async (): Promise<void> => {
    const writer = stream.writable.getWriter();
    for (let start = 0; start < data.length; start += step) await writer.write(data.subarray(start, start + step));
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
