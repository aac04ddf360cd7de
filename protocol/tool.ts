import type { Content } from "./content.js";

/** What a call does to the world, from harmless to hard to undo. */
export type Effect = "read" | "write" | "destructive";

/** How secret data is: `public`, `internal` or, most of all, `private`. */
export type Sensitivity = "public" | "internal" | "private";

/** A JSON Schema: 2020-12, or draft-07 when its `$schema` says so. */
export type JsonSchema = Record<string, unknown>;

/** A tool as it is advertised: everything but its code. */
export interface ToolSpec {
  /** Matches `^[A-Za-z_][A-Za-z0-9_-]{0,63}$`, which every model provider accepts. */
  name: string;
  description: string;
  inputSchema: JsonSchema;
  /** The tool's usual effect; `prepare` can give a call's own. */
  effect: Effect;
  /** Running it twice does no more than running it once. True by default for `read` tools. */
  idempotent?: boolean;
  /** The tool asks a person. Its call is shown on every listener that can answer, and the first valid answer wins. */
  interactive?: boolean;
  /** Replaces the server's timeout for this tool. */
  timeoutMs?: number;
  /** The arguments that name the files which the tool touches. Batches and policy rules use them. */
  paths?: string[];
  /**
   * The tool takes the arguments of the built-in `patch` or `move`, and does the same. Rules and batches then see every
   * path that it touches, and rules on the other file tools cover it too.
   */
  changesFiles?: "patch" | "move";
  /** The tool has a `prepare`, which may give a call another effect. `defineTool` sets this. */
  prepares?: boolean;
  /** The tool's `prepare` finds that some calls only read, so the tool stays on offer in plan mode. */
  sometimesReads?: boolean;
  /** How secret its results are, for taint. `public` by default. */
  sensitivity?: Sensitivity;
  /** The tool can send data out: to the network, or to other people. */
  outbound?: boolean;
  /** The highest taint at which an outbound tool runs without an approval. `public` by default. */
  clearance?: Sensitivity;
  /** The tool is meant to be called repeatedly with the same arguments, so the loop guard ignores it. */
  poller?: boolean;
  /** A label of your own, such as `network`, by which the server can set timeouts. */
  category?: string;
  /** The service behind the tool, such as an MCP server. Tools of one source share a circuit breaker. */
  source?: string;
  /** A hint to keep the tool out of the advertised list until the model searches for it. */
  deferred?: boolean;
  /**
   * Arguments that the schema refuses are taken as they were meant where that is plain: `"2"` for a number, `"true"` for
   * a flag, `null` for an optional argument. Without it, they are as strict as JSON Schema.
   */
  coerceArgs?: boolean;
}

/** One file before and after a change, for a diff view. The texts are whole, and have the file's own line ends. */
export interface FileChange {
  /** Relative to the client's root, or absolute outside it. */
  path: string;
  /** `null` for a new file. */
  oldText: string | null;
  /** `null` for a deleted file. */
  newText: string | null;
}

/** What is known of a call before it runs. */
export interface Preparation {
  /** This call's effect, where it differs from the tool's. */
  effect?: Effect;
  /** One line that tells a person what will happen. */
  summary?: string;
  /** The details, such as a unified diff. */
  preview?: string;
  /** Every file that the call would change. It is dropped whole if it is over the limit in `ApprovalRequest`. */
  changes?: FileChange[];
  /** A fingerprint of what the call would change. If it differs by the time the call runs, the call fails. */
  digest?: string;
  /** Why a person should be asked even where the trust mode would run the call. `full` ignores it. */
  caution?: string;
  /** Narrows "allow for this conversation" to calls of the same kind. It is shown to the person, as in `runs npm`. */
  kind?: string;
  /** The shell text that the call runs, or types into a task, as a bash script. */
  command?: string;
  /** The call acts outside a sandbox that confines the tool's other calls. It always comes with a `caution`. */
  unsandboxed?: boolean;
  /** All that `command` does, for rules with a `command` and for grants, which then cover it part by part. */
  parts?: CommandPart[];
  /** The call only edits files inside the workspace, so a grant for all edits covers it. */
  editsFiles?: boolean;
}

/** One thing that a command line does. */
export interface CommandPart {
  /**
   * A program and its arguments, with `null` for text that is not known beforehand. Empty for a part that no program
   * stands for, such as a redirect.
   */
  words: (string | null)[];
  effect: Effect;
  /** What a grant for this part covers, as in `runs npm test`. */
  kind?: string;
  /** The part does no more than a file tool can, so a grant for all edits covers it. */
  editsFiles?: boolean;
  /** The index of the earlier part whose program starts this one, as `timeout` and `npx` do. */
  startedBy?: number;
}

/** What a handler knows of its call. */
export interface ToolContext {
  conversationId: string;
  callId: string;
  turnId: string | undefined;
  /** The W3C trace context of the call's span, where the server is traced. */
  traceparent: string | undefined;
  /** Fires on timeout, cancellation, or loss of the connection beyond repair. */
  readonly signal: AbortSignal;
  /** Fires when the listener closes. Use it to stop work that outlives its call. */
  readonly listenerSignal: AbortSignal;
  /**
   * What `prepare` returned, if it was called. It has a `digest` only if a person approved that digest; compare it with
   * the current state while you hold your own locks.
   */
  prepared: Preparation | undefined;
  /**
   * Sends an update to the caller's `onProgress` and to watchers. A slow connection drops updates.
   * With `partial`, the update is a piece of the output (a string, or an object of strings), and the pieces become
   * the outcome's `output` should the call be cut short.
   */
  progress(update: unknown, options?: { partial?: boolean }): void;
}

/** The part of Standard Schema that toolferry uses. zod 4 and zod/mini schemas have it. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly types?: { readonly output: Output } | undefined;
    readonly validate: (value: unknown) => StandardResult<Output> | Promise<StandardResult<Output>>;
  };
}

export type StandardResult<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: ReadonlyArray<{
        readonly message: string;
        readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
      }>;
    };

/** What {@link defineTool} takes. */
export interface ToolDefinition<Args, Context = ToolContext, Result = unknown>
  extends Omit<ToolSpec, "inputSchema" | "effect" | "description"> {
  description?: string;
  /** A zod schema, from which the types of the arguments are inferred, or plain JSON Schema. */
  input?: StandardSchema<Args> | (JsonSchema & { "~standard"?: never });
  /** From a `toolContract`: the schema of the result, which gives `run` its type. `conversation.call` checks it. */
  output?: { readonly "~standard": { readonly types?: { readonly input: Result } | undefined } };
  /** `write` by default. */
  effect?: Effect;
  /** Treat the tool as under `trust: "ask"` when its listener sets no trust mode. */
  guarded?: boolean;
  /**
   * Describes a call without doing anything. Throw if the call is bound to fail, so that nobody is asked to approve it.
   */
  prepare?(args: Args, context: Context): Preparation | Promise<Preparation>;
  /** Returns text, JSON data, bytes or `content(...)`. */
  run(args: Args, context: Context): Returned<NoInfer<Result>>;
}

/** What a handler may return for a result of this type. */
type Returned<Result> = unknown extends Result ? unknown : Result | Content | Promise<Result | Content>;

/** A tool with its code. */
export interface Tool<Args = unknown, Context = ToolContext>
  extends ToolSpec,
    Pick<ToolDefinition<Args, Context>, "guarded" | "prepare" | "run"> {
  /** The zod schema, where there is one. It checks and converts the arguments before `run`. */
  input?: StandardSchema<Args>;
}

/** A tool as it may be declared: only the name and the schema are required. */
export type ToolDeclaration = Pick<ToolSpec, "name" | "inputSchema"> & Partial<ToolSpec>;

export function isIdempotent(tool: ToolSpec): boolean {
  return tool.idempotent ?? tool.effect === "read";
}
