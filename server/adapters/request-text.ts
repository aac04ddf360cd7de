import { ToolferryError } from "../../protocol/errors.js";

/**
 * A request's body as text. Bytes that are not UTF-8 are refused, since a tool would run with mangled arguments.
 * @throws ToolferryError, with the code `too_large` or `invalid_request`.
 */
export async function requestText({ body, headers }: Request, maxBodyBytes: number): Promise<string> {
  const invalid = (message: string): Error => new ToolferryError("invalid_request", message);
  const tooLarge = (): Error =>
    new ToolferryError("too_large", `The body is over the limit (maxBodyBytes = ${maxBodyBytes}).`);
  if (Number(headers.get("content-length")) > maxBodyBytes) throw tooLarge();
  const reader = body?.getReader();
  const chunks: Uint8Array[] = [];
  for (let size = 0; reader; ) {
    const { value } = await reader.read().catch(() => Promise.reject(invalid("The body was cut off.")));
    if (!value) break;
    size += value.length;
    if (size > maxBodyBytes) throw tooLarge();
    chunks.push(value);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw invalid("The body is not UTF-8. Send it uncompressed, in that encoding.");
  }
}
