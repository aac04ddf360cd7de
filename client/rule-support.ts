// What toolferry's own tools and a listener's rules tell each other. The keys are symbols, so that they survive
// `{ ...tool }` and never reach the server.

/** On a tool whose `paths` are files on this machine. */
export const FILES: unique symbol = Symbol.for("toolferry.files");

export interface FileSupport {
  /** Every name of what a path argument leads to, from the root if it is inside. Nothing for a path that is refused. */
  namesOf(path: unknown): Promise<string[] | undefined>;
  /** The tool shows what is in files, as `read` does, and leaves out those that `HIDES` names. */
  searches?: boolean;
}

/** On what `prepare` returns: the files that a command names, or those inside a folder that is moved or deleted. */
export const NAMED_FILES: unique symbol = Symbol.for("toolferry.namedFiles");

export type NamedFiles = () => Promise<{
  read?: string[];
  changed?: string[];
  /** `to` is unset for a deletion. */
  inside?: { from: string; to?: string | undefined }[];
}>;

/** On `context.prepared`: whether the rules keep a file out of a search. */
export const HIDES: unique symbol = Symbol.for("toolferry.hides");

/** On a tool: told of a call that the listener denied by a rule, or with nobody to ask. */
export const ON_DENIED: unique symbol = Symbol.for("toolferry.onDenied");

export interface RuleSupport {
  [ON_DENIED]?: (category: "rule" | "no_approver", args: unknown, conversationId: string) => void;
  [FILES]?: FileSupport;
  [NAMED_FILES]?: NamedFiles;
  [HIDES]?: (path: string) => boolean;
}

export const supportOf = (holder: object | undefined): RuleSupport => holder ?? {};
