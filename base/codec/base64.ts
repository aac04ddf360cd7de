/** A multiple of three, so that only the last piece is padded, and small enough to pass as a function's arguments. */
const PIECE_BYTES = 3 * 4096;

/** Standard base64, with padding. */
export function toBase64(bytes: Uint8Array): string {
  if (globalThis.Buffer) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
  let text = "";
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
    text += btoa(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + PIECE_BYTES)));
  }
  return text;
}

/** The bytes of `text`, or `undefined` unless it is exactly what `toBase64` would write. */
export function fromBase64(text: string): Uint8Array | undefined {
  if (globalThis.Buffer) {
    // Buffer skips invalid characters. Encoding the result again finds them quicker than a regular expression would.
    const buffer = Buffer.from(text, "base64");
    if (buffer.toString("base64") !== text) return undefined;
    return new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.length);
  }
  if (text.length % 4 !== 0 || /[^A-Za-z\d+/=]|=[^=]|===/.test(text)) return undefined;
  const binary = atob(text);
  const tail = text.slice(-4);
  if (btoa(atob(tail)) !== tail) return undefined;
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}
