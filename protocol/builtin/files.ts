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

/** The arguments of `write`. */
export interface WriteArgs {
  path: string;
  content: string;
}

/** The arguments of `delete`. */
export interface DeleteArgs {
  path: string;
  recursive?: boolean;
}

/** The arguments of `move`. */
export interface MoveArgs {
  from: string;
  /** The whole new path, at which nothing exists yet. */
  to: string;
}

/** The arguments of `patch`. */
export interface PatchArgs {
  /** A unified diff, or a "*** Begin Patch" envelope. */
  patch: string;
}

/** The arguments of `list`, which `glob` and `grep` have too. */
export interface ListArgs {
  /** The workspace root by default. */
  path?: string;
  limit?: number;
  include_ignored?: boolean;
}

/** The arguments of `glob`. */
export interface GlobArgs extends ListArgs {
  pattern: string;
}

/** The arguments of `grep`. */
export interface GrepArgs extends ListArgs {
  pattern: string;
  glob?: string;
  literal?: boolean;
  ignore_case?: boolean;
  context?: number;
  output_mode?: "content" | "files" | "count";
}

const traits = { paths: ["path"], sensitivity: "internal", coerceArgs: true } satisfies Partial<ToolSpec>;

const path = {
  type: "string",
  minLength: 1,
  maxLength: 4096,
  description: "The file's path: absolute, or relative to the workspace root. ~ is the home folder.",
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
  ...traits,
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
  prepares: true,
  ...traits,
};

const write: ToolSpec = {
  name: "write",
  description: [
    "Create a text file in the user's workspace, or replace all of one. To change part of a file, use edit.",
    "- Missing folders are made.",
    "- To overwrite a file, read it first. That is refused if you have not, or if something else has changed it since.",
    "- Write line breaks as plain newlines: an existing file keeps its own line ends and encoding. A new file is " +
      "UTF-8, exactly as you give it.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: { path, content: { type: "string", description: "The file's whole text, with its final newline." } },
    required: ["path", "content"],
    additionalProperties: false,
  },
  effect: "write",
  prepares: true,
  ...traits,
};

const remove: ToolSpec = {
  name: "delete",
  description: [
    "Delete a file, symlink or folder in the user's workspace. Prefer this to rm in a shell.",
    "- A folder that is not empty needs recursive.",
    "- Deleting a symlink removes the link, never what it points to.",
    "- path names one thing: wildcards are not expanded.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: {
      path,
      recursive: { type: "boolean", description: "Delete a folder with everything in it. Default: false." },
    },
    required: ["path"],
    additionalProperties: false,
  },
  effect: "destructive",
  prepares: true,
  ...traits,
};

const move: ToolSpec = {
  name: "move",
  description: [
    "Rename or move a file, symlink or folder in the user's workspace. Prefer this to mv in a shell.",
    "- to is the whole new path, not the folder to move into. Missing folders are made.",
    "- Nothing is replaced: if something is at to, delete it first.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: {
      from: { ...path, description: "What to move: absolute, or relative to the workspace root." },
      to: { ...path, description: "Its new path." },
    },
    required: ["from", "to"],
    additionalProperties: false,
  },
  effect: "write",
  prepares: true,
  ...traits,
  paths: ["from", "to"],
  changesFiles: "move",
};

const patch: ToolSpec = {
  name: "patch",
  description: [
    "Change, create, delete or rename several text files in the user's workspace at once. Either every file changes " +
      "or none does. For one replacement, use edit.",
    "- Give a unified diff, as git diff prints it, with /dev/null for a new or deleted file. Or give this envelope:",
    "*** Begin Patch",
    "*** Update File: src/a.ts",
    "*** Move to: src/b.ts (only to rename it)",
    "@@ a line above the change, such as its function (optional)",
    " unchanged line",
    "-old line",
    "+new line",
    "*** Add File: src/c.ts",
    "+each line",
    "*** Delete File: src/d.ts",
    "*** End Patch",
    "- Unchanged and old lines must match the file, with their indentation. Give about three unchanged lines on " +
      "each side of a change, so that it fits in only one place. Line numbers need not be right.",
    "- Paths are absolute, or relative to the workspace root. Each file keeps its own line ends and encoding.",
    "- The patch is refused if something else has changed one of its files since you read it.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: { patch: { type: "string", minLength: 1, description: "The whole diff or envelope." } },
    required: ["patch"],
    additionalProperties: false,
  },
  effect: "write",
  prepares: true,
  sensitivity: "internal",
  coerceArgs: true,
  changesFiles: "patch",
};

/** The arguments that `list`, `glob` and `grep` share: where to look, and how many results to show. */
function searchArguments(what: string, results: string, usual: number) {
  return {
    path: {
      type: "string",
      maxLength: 4096,
      description: `The ${what}: absolute, or relative to the workspace root. Default: the root.`,
    },
    limit: { type: "integer", minimum: 1, description: `The most ${results} to show. Default: ${usual}.` },
    include_ignored: { type: "boolean", description: "Include what .gitignore names. Default: false." },
  };
}

const GLOB_SYNTAX =
  "* and ? match within a name, ** any folders, and {a,b} either. A glob without a slash, such as *.ts, matches " +
  "names at any depth. One with a slash, such as src/**/*.ts or ./*.ts, starts at path.";

const list: ToolSpec = {
  name: "list",
  description: [
    "List what is directly inside a folder of the user's workspace. To look deeper, use glob.",
    "- Folders come first and end in /. A symlink shows as name -> target.",
    "- Dotfiles are shown. What git ignores is left out, and a note says how much.",
  ].join("\n"),
  inputSchema: { type: "object", properties: searchArguments("folder", "entries", 500), additionalProperties: false },
  effect: "read",
  ...traits,
};

const glob: ToolSpec = {
  name: "glob",
  description: [
    "Find files in the user's workspace by name. Prefer this to find or ls in a shell.",
    `- ${GLOB_SYNTAX}`,
    "- Gives one path a line, in order. A note in brackets says if there are more.",
    "- Dotfiles are included. Folders, symlinks, .git and what git ignores are not.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: {
      pattern: { type: "string", minLength: 1, maxLength: 1000, description: "The glob that a file must match." },
      ...searchArguments("folder to search", "files", 200),
    },
    required: ["pattern"],
    additionalProperties: false,
  },
  effect: "read",
  ...traits,
};

const grep: ToolSpec = {
  name: "grep",
  description: [
    "Search the contents of files in the user's workspace, with ripgrep. Prefer this to grep or rg in a shell.",
    "- pattern is a regular expression that is matched line by line, with no look-around or backreferences. To " +
      "search for text such as foo(bar), set literal.",
    "- A match comes as path:line:text, and its context as path-line-text. A long line is cut to 500 characters " +
      "around its first match. A note in brackets says if there is more.",
    "- Dotfiles are searched. Binary files, symlinks, .git and what git ignores are not.",
    "- A search does not count as reading a file before an edit.",
  ].join("\n"),
  inputSchema: {
    type: "object",
    properties: {
      pattern: { type: "string", minLength: 1, maxLength: 10_000, description: "What to search for." },
      ...searchArguments("folder or file to search", "matches or files", 100),
      glob: { type: "string", maxLength: 1000, description: `Search only files that match. ${GLOB_SYNTAX}` },
      literal: { type: "boolean", description: "Take pattern as plain text. Default: false." },
      ignore_case: { type: "boolean", description: "Default: false." },
      context: {
        type: "integer",
        minimum: 0,
        maximum: 50,
        description: "Lines to show around each match. Default: 0.",
      },
      output_mode: {
        type: "string",
        enum: ["content", "files", "count"],
        description: "The matching lines (default), only the files' paths, or each file's number of matching lines.",
      },
    },
    required: ["pattern"],
    additionalProperties: false,
  },
  effect: "read",
  ...traits,
};

/** The file tools as they are advertised. They are public as part of `builtinTools`. */
export const fileToolSpecs = { read, edit, write, delete: remove, move, patch, list, glob, grep };
