// What each provider refuses with a 400, from its API reference and from its error messages as users report them.
import { Ajv2020 } from "ajv/dist/2020.js";

const ajv = new Ajv2020({ strict: false });
const PNG = Buffer.from("89504e470d0a1a0a", "hex");

function need(condition: unknown, message: string) {
  if (!condition) throw new Error(message);
}

function* subschemas(schema: any): Generator<any> {
  if (typeof schema !== "object" || schema === null) return;
  yield schema;
  const named = ["properties", "$defs", "definitions"].flatMap((key) => Object.values(schema[key] ?? {}));
  const held = ["items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties"].flatMap(
    (key) => schema[key],
  );
  for (const child of [...named, ...held]) yield* subschemas(child);
}

function checkSchema(schema: any, refusedAtRoot: string[]) {
  need(ajv.validate("https://json-schema.org/draft/2020-12/schema", schema), "schema must match draft 2020-12");
  need(schema.type === "object", "schema must have type 'object'");
  for (const key of refusedAtRoot) need(!(key in schema), `schema must not have ${key} at the top level`);
}

function checkOpenAISchema(schema: any) {
  checkSchema(schema, ["anyOf", "oneOf", "allOf", "enum", "not"]);
  need(schema.properties, "object schema missing properties");
  for (const part of subschemas(schema)) {
    need(![part.type].flat().includes("array") || part.items, "array schema missing items");
    need(!part.pattern?.includes("\\p{"), "pattern is not a 'regex'");
  }
}

function checkImage(type: string, base64: string, types = ["png", "jpeg", "gif", "webp"]) {
  need(types.includes(type.replace("image/", "")), `unsupported image type ${type}`);
  const bytes = Buffer.from(base64, "base64");
  need(bytes.length > 0, "image cannot be empty");
  need(bytes.subarray(0, 8).equals(PNG) === (type === "image/png"), "image does not match the provided media type");
  return bytes;
}

function checkDataUrl(url: string) {
  const [, type = "", data = ""] = /^data:(.*?);base64,(.*)$/.exec(url) ?? [];
  checkImage(type, data);
}

const blocksOf = (content: any) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

function checkAnthropicBlock(block: any) {
  if (block.type === "text") need(block.text.trim(), "text content blocks must contain non-whitespace text");
  if (block.type === "image") {
    const bytes = checkImage(block.source.media_type, block.source.data);
    need(block.source.data.length <= 5 * 1024 * 1024, "image exceeds 5 MB maximum");
    need(block.source.media_type !== "image/png" || bytes.readUInt32BE(20) <= 8000, "dimensions exceed 8000 pixels");
  }
  if (block.type !== "tool_result") return;
  for (const inner of blocksOf(block.content)) {
    need(!block.is_error || inner.type === "text", "all content must be type `text` if `is_error` is true");
    checkAnthropicBlock(inner);
  }
}

export const RULES = {
  anthropic({ tools = [], messages }: any) {
    for (const { input_schema: schema } of tools) {
      checkSchema(schema, ["anyOf", "oneOf", "allOf"]);
      for (const key in schema.properties) need(/^[\w.-]{1,64}$/.test(key), "Property keys should match pattern");
    }
    let open: string[] = [];
    for (const { content } of messages) {
      const blocks = blocksOf(content);
      need(blocks.length > 0, "all messages must have non-empty content");
      for (const block of blocks) checkAnthropicBlock(block);
      const first = blocks.slice(0, open.length).map((block: any) => block.tool_use_id);
      need(same(first.sort(), open.sort()), "tool_use ids were found without tool_result blocks immediately after");
      need(!blocks.slice(open.length).some((block: any) => block.tool_use_id), "unexpected tool_use_id");
      open = blocks.filter((block: any) => block.type === "tool_use").map((block: any) => block.id);
    }
    need(open.length === 0, "tool_use ids were found without tool_result blocks immediately after");
  },

  chat({ tools, messages }: any) {
    need(!tools || (tools.length >= 1 && tools.length <= 128), "'tools' must have 1 to 128 items");
    for (const tool of tools ?? []) checkOpenAISchema(tool.function.parameters);
    let open: string[] = [];
    for (const { role, content, tool_call_id, tool_calls } of messages) {
      const images = blocksOf(content).filter((part: any) => part.type === "image_url");
      need(role === "user" || images.length === 0, "Image URLs are only allowed for messages with role 'user'");
      for (const image of images) checkDataUrl(image.image_url.url);
      if (role === "tool") {
        need(open.includes(tool_call_id), "a tool message must respond to a preceding tool call");
        open.splice(open.indexOf(tool_call_id), 1);
        continue;
      }
      need(open.length === 0, "tool_calls must be followed by tool messages responding to each tool_call_id");
      open = (tool_calls ?? []).map((call: any) => call.id ?? "");
    }
    need(open.length === 0, "tool_calls must be followed by tool messages responding to each tool_call_id");
  },

  responses({ tools = [], input }: any) {
    for (const tool of tools) {
      need(tool.name && typeof tool.strict === "boolean", "a function tool needs name and strict");
      checkOpenAISchema(tool.parameters);
    }
    const ofType = (type: string) => input.filter((item: any) => item.type === type);
    const ids = (type: string) => ofType(type).map((item: any) => item.call_id);
    need(
      same(ids("function_call").sort(), ids("function_call_output").sort()),
      "No tool output found for function call",
    );
    for (const { call_id, output } of ofType("function_call_output")) {
      need(call_id.length >= 1 && call_id.length <= 64, "call_id must have 1 to 64 characters");
      for (const part of Array.isArray(output) ? output : []) {
        need(["input_text", "input_image"].includes(part.type), `invalid output type ${part.type}`);
        if (part.type === "input_image") checkDataUrl(part.image_url);
      }
    }
  },

  gemini({ tools = [], contents }: any, model: string) {
    for (const { functionDeclarations: declared } of tools) {
      need(declared?.length >= 1 && declared.length <= 512, "a tool must have 1 to 512 function declarations");
      for (const { parametersJsonSchema: schema } of declared) {
        checkSchema(schema, []);
        const loops = (schema.required ?? []).some((name: string) => schema.properties?.[name]?.$ref === "#");
        need(!loops, "a ref loop of required fields was found");
      }
    }
    let open: any[] = [];
    const who = ({ id, name }: any) => [id, name];
    for (const { parts } of contents) {
      need(parts.length > 0, "contents.parts must not be empty");
      const answers = parts.flatMap((part: any) => part.functionResponse ?? []);
      const matches = same(answers.map(who), open.map(who)) && (open.length === 0 || parts.length === open.length);
      need(matches, "the number of function response parts must equal the number of function call parts");
      const inside = answers.flatMap((answer: any) => answer.parts ?? []);
      need(inside.length === 0 || model.startsWith("gemini-3"), "Multimodal function responses are not supported");
      for (const { inlineData: image } of [...inside, ...parts].filter((part) => part.inlineData)) {
        checkImage(image.mimeType, image.data, ["png", "jpeg", "webp"]);
      }
      open = parts.flatMap((part: any) => part.functionCall ?? []);
    }
    need(open.length === 0, "a function call turn must be followed by a function response turn");
  },
};
