/**
 * The MIME type of an image that model providers take, by its signature, since a file's name may lie. Only the
 * signature is read: `image-meta` throws on a damaged header, and takes any text that starts with "GIF89a" for an image.
 */
export function imageType(bytes: Uint8Array): string | undefined {
  const start = String.fromCharCode(...bytes.subarray(0, 16));
  if (start.startsWith("\x89PNG\r\n\x1a\n")) return "image/png";
  if (start.startsWith("\xff\xd8\xff")) return "image/jpeg";
  // Text can start with these letters too, but has no zero byte.
  if (/^GIF8[79]a/.test(start) && bytes.includes(0)) return "image/gif";
  if (/^RIFF.{4}WEBPVP8/s.test(start)) return "image/webp";
  return undefined;
}
