import type { ToolSpec } from "../tool.js";

/** The arguments of `read`. */
export interface ReadArgs {
  path: string;
  /** The first line to show, counted from 1. */
  offset?: number;
  /** The most lines to show. 2,000 by default. */
  limit?: number;
}

/** The arguments of `edit`. */
export interface EditArgs {
  path: string;
  old_string: string;
  new_string: string;
  replace_all?: boolean;
}

const path = {
  type: "string",
  minLength: 1,
  maxLength: 4096,
  description: "The file's path: absolute, or relative to the workspace root. ~ and variables are not expanded.",
};

const read: ToolSpec = {
  name: "read",
  description: [
    "Read a text file or look at an image (PNG, JPEG, GIF, WebP) in the user's workspace. Prefer this to cat, head " +
      "or sed in a shell: a file must be read with this tool before it can be edited.",
    "- Each line comes as its number, a tab, then its text. The number and that tab are not part of the file.",
    "- One call shows up to 2,000 lines or about 28,000 characters. A note in brackets at the end gives the file's " +
      "total lines and the offset to continue from. Leave out offset and limit unless the file is long and you " +
      "know which part you need.",
    "- Lines are cut after 2,000 characters, and marked where they are.",
    "- Folders, other binary files, files over 50 MB and paths outside the workspace are refused.",
    "- To read several files, make the calls together in one turn.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: {
      path,
      // Models often send 0 for "from the start", and refusing that would only cost a turn.
      offset: { type: "integer", minimum: 0, description: "The first line to show, counted from 1. Default: 1." },
      limit: { type: "integer", minimum: 1, description: "The most lines to show. Default: 2000." },
    },
    required: ["path"],
    additionalProperties: false,
  },
  effect: "read",
  paths: ["path"],
};

const edit: ToolSpec = {
  name: "edit",
  description: [
    "Change an existing text file in the user's workspace by replacing exact text. Nothing else in the file changes.",
    "- Read the file first. The edit is refused if you have not, or if something else has changed the file since. " +
      "Your own edits need no new read.",
    "- old_string must match exactly, with its spaces and tabs. Copy it from what read showed, without the line " +
      "number and the tab that follows it.",
    "- old_string must occur exactly once. Keep it short, adding neighbouring lines only to make it unique. To " +
      "change every occurrence, as in a rename, set replace_all.",
    "- Both strings are plain text, not patterns. Write line breaks as plain newlines: the file's own line ends and " +
      "encoding are kept.",
    "- To insert, repeat the neighbouring text in new_string. To delete, leave new_string empty.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: {
      path,
      old_string: { type: "string", description: "The exact text to replace. Empty only if the file is empty." },
      new_string: { type: "string", description: "The text to put in its place. It must differ from old_string." },
      replace_all: { type: "boolean", description: "Replace every occurrence. Default: false." },
    },
    required: ["path", "old_string", "new_string"],
    additionalProperties: false,
  },
  effect: "write",
  paths: ["path"],
};

/**
 * The file tools as they are advertised, for a server that pins them.
 * @example
 * createToolServer({ clientTools: Object.values(fileToolSpecs) });
 */
export const fileToolSpecs = { read, edit };
