import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

/** The caller's error message for each way in which a file can be wrong. `at` is such as "line 3, column 7". */
export interface JsoncMessages {
  syntax(cause: string, at: string): string;
  repeatedKey(quotedKey: string, at: string): string;
  encoding(at: string): string;
}

/** What the decoder puts in place of bytes that are not valid in the file's encoding. */
export const UNDECODED = "\ufffd";

/** A config file's text: UTF-8, unless its byte-order mark says UTF-16. */
export const decodeConfig = (bytes: Uint8Array): string => legacyHookDecode(bytes);

/**
 * Parses a config file: JSON with comments and trailing commas, in UTF-8 or in the encoding that its byte-order mark
 * names. An empty file gives `undefined`.
 */
export function parseJsonc(bytes: Uint8Array, messages: JsoncMessages): unknown {
  const text = decodeConfig(bytes);
  const at = (offset: number): string => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    return `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
  };
  const dataOf = ({ type, value, offset, length, children = [] }: Node): unknown => {
    // A deny rule with a mangled path would silently match nothing.
    const mangled = type === "string" ? text.slice(offset, offset + length).indexOf(UNDECODED) : -1;
    if (mangled >= 0) throw new Error(messages.encoding(at(offset + mangled)));
    if (type === "array") return children.map(dataOf);
    if (type !== "object") return value;
    const members = new Map<unknown, unknown>();
    for (const property of children) {
      const [keyNode, member] = property.children as [Node, Node];
      const key = dataOf(keyNode);
      // Some people use "//" keys as comments.
      if (key === "//") continue;
      // The second value would replace the first, which may be a list of things to deny.
      if (members.has(key)) throw new Error(messages.repeatedKey(JSON.stringify(key), at(keyNode.offset)));
      members.set(key, dataOf(member));
    }
    return Object.fromEntries(members);
  };
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return tree && dataOf(tree);
  // UTF-32, and UTF-16 without its mark, read as text full of NULs. The syntax error would hide that cause.
  const isUndecoded = text.includes("\0") || text.slice(first.offset, first.offset + first.length).includes(UNDECODED);
  if (isUndecoded) throw new Error(messages.encoding(at(first.offset)));
  const cause = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
  throw new Error(messages.syntax(cause.toLowerCase(), at(first.offset)));
}
