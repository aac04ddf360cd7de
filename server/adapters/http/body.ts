import { DecodeError } from "../../../base/codec/codec.js";
import { DecodeMeter } from "../../../base/codec/decode-meter.js";
import { scanJson } from "../../../base/codec/json-scan.js";
import { fromJsonText } from "../../../base/codec/json-text.js";
import { TooManyKeys } from "../../../base/codec/large-value.js";
import { toUtf8 } from "../../../base/codec/utf8.js";
import { describeThrown, ToolferryError } from "../../../protocol/errors.js";
import type { WireLimits } from "../../../protocol/limits.js";
import { requestText } from "../request-text.js";
import { invalidRequest } from "./refusal.js";

/**
 * A request's body as JSON data and bytes. The content type is ignored, since curl labels a body as a form by default.
 * @throws ToolferryError
 */
export async function readJson(request: Request, maxBodyBytes: number, limits: WireLimits): Promise<unknown> {
  const text = await requestText(request, maxBodyBytes);
  try {
    const meter = new DecodeMeter(limits);
    if (scanJson(toUtf8(text), meter, 0).some(({ keys }) => keys > meter.keys))
      throw new DecodeError(new TooManyKeys(limits).problem, true);
    return fromJsonText(text);
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    if (error.tooLarge) throw new ToolferryError("too_large", `The body is too large: ${error.message}.`);
    throw invalidRequest(`The body is not JSON: ${syntaxProblem(text)}.`);
  }
}

/**
 * The parser's own error message. The codec hides it to keep it out of logs, but here it goes only to the body's
 * sender.
 */
function syntaxProblem(text: string): string {
  if (text.trim() === "") return "it is empty";
  try {
    JSON.parse(text);
    return "it cannot be read";
  } catch (error) {
    return describeThrown(error);
  }
}
