import type * as ai from "ai";
import type { TextBlock } from "../../../protocol/content.js";
import { leftOut } from "./images.js";
import { IMAGES_FOLLOW, imagesLabel } from "./parts.js";

type Prompt = Parameters<NonNullable<ai.LanguageModelMiddleware["transformParams"]>>[0]["params"]["prompt"];
type UserPart = Extract<Prompt[number], { role: "user" }>["content"][number];

/**
 * The parts of a result that has images. The SDK does not tell a tool which provider reads its result, and a provider
 * whose results hold only text sends `JSON.stringify(parts)`. That provider gets notes, where it would get base64.
 */
export class PartsWithImages<Part extends { type: string }> extends Array<Part> {
  /** `key` is empty only if the parts are serialised alone. In a history that is being saved they keep their images. */
  toJSON(key: string): (Part | TextBlock)[] {
    const note = leftOut("this model's API takes only text in a tool result");
    return Array.from(this, (part) => (key === "" && part.type !== "text" ? note : part));
  }
}

/**
 * Middleware for a model whose API takes only text in a tool result, such as Chat Completions. It moves the results'
 * images to a user message after them, in each request and not in the history.
 * @example
 * const model = wrapLanguageModel({ model: openai.chat("gpt-5"), middleware: imagesAfterResults() });
 */
export function imagesAfterResults(): ai.LanguageModelMiddleware {
  return {
    specificationVersion: "v3",
    transformParams: async ({ params }) => ({ ...params, prompt: params.prompt.flatMap(moveImages) }),
  };
}

/** The SDK has already merged a step's results into one message, so the images come after all of them. */
function moveImages(message: Prompt[number]): Prompt {
  if (message.role !== "tool") return [message];
  const following: UserPart[] = [];
  const content = message.content.map((result, index) => {
    if (result.type !== "tool-result" || result.output.type !== "content") return result;
    const parts = Array.from(result.output.value);
    const images = parts.flatMap((part) => ("data" in part && part.mediaType.startsWith("image") ? part : []));
    const texts = parts.flatMap((part) => (part.type === "text" ? part.text : []));
    // Another tool's result may hold documents or links, which have no place to move to.
    if (images.length === 0 || images.length + texts.length < parts.length) return result;
    following.push({ type: "text", text: imagesLabel(result.toolName, index) });
    for (const { mediaType, data } of images) following.push({ type: "file", mediaType, data });
    return { ...result, output: { type: "text", value: [...texts, IMAGES_FOLLOW].join("\n") } as const };
  });
  return following.length > 0
    ? [
        { ...message, content },
        { role: "user", content: following },
      ]
    : [message];
}
