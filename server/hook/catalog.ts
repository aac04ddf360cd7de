import { createHash } from "node:crypto";
import { checkDeclaration, givesWay, specOf, toolNameProblem } from "../../base/define-tool.js";
import { dropNulls } from "../../base/drop-nulls.js";
import type { Logger } from "../../base/log.js";
import { SchemaChecker } from "../../base/schema/index.js";
import { toValue } from "../../base/values.js";
import { describeThrown, ToolferryError } from "../../protocol/errors.js";
import { type Limits, overLimit } from "../../protocol/limits.js";
import { problemIn } from "../../protocol/shape.js";
import type { Tool, ToolDeclaration, ToolSpec } from "../../protocol/tool.js";
import { toolShape } from "../../protocol/tool-schema.js";
import { isRecord } from "../../protocol/value.js";
import type { Permission } from "./peer.js";

/** A tool that a listener declared and the server will not offer. */
export interface RefusedTool {
  name: string;
  reason: string;
}

/** A definition, shared by every listener that declares the same. */
export class OfferedTool {
  #checker: SchemaChecker | undefined;

  constructor(
    readonly spec: ToolSpec,
    private readonly log: Logger,
    /** The tool's code, if it runs on the server. */
    readonly local?: Tool<unknown, never>,
  ) {}

  get checker(): SchemaChecker {
    this.#checker ??= new SchemaChecker(
      this.spec.inputSchema,
      (reason) =>
        this.log.warn(
          { tool: this.spec.name, reason },
          "a tool's schema cannot be used in full; the server skips that check",
        ),
      this.spec.coerceArgs,
    );
    return this.#checker;
  }
}

export type ToolSet = ReadonlyMap<string, OfferedTool>;

interface Declared {
  tools: ToolSet;
  refused: RefusedTool[];
}

/** A declaration that has been checked: the tool with its size and hash as JSON, or why it is not a tool. */
type Reading = { tool: OfferedTool; bytes: number; hash: string } | string;

/** Tool definitions: those the application fixed, and the rules for those that clients declare. */
export class Catalog {
  /** Server tools and pinned client tools. */
  readonly fixed = new Map<string, OfferedTool>();
  // Thousands of clients declare the same few tools, so definitions and whole sets are shared by content.
  readonly #tools = new WeakTable<OfferedTool>();
  readonly #sets = new WeakTable<ToolSet>();
  readonly #readAhead = new WeakMap<readonly unknown[], Reading[]>();

  constructor(
    private readonly limits: Limits,
    private readonly log: Logger,
    private readonly onlyPinned: boolean,
  ) {}

  /** Adds a pinned client tool or, with `local`, a tool that runs here. */
  fix(declaration: ToolDeclaration, local?: Tool<unknown, never>): void {
    const spec = this.#read(isRecord(declaration) ? specOf(declaration) : declaration);
    if (typeof spec === "string") throw new TypeError(spec);
    // A tool with code was checked when it was defined.
    if (!("run" in declaration)) checkDeclaration(spec, "inputSchema");
    const other = this.fixed.get(spec.name)?.spec;
    if (other && givesWay(spec, other)) return;
    if (other && !givesWay(other, spec)) throw new TypeError(`The server already has a tool named "${spec.name}".`);
    this.fixed.set(spec.name, new OfferedTool(deepFreeze(spec), this.log, local));
  }

  /**
   * Sorts a listener's declarations into those it may offer and those refused.
   * @throws ToolferryError when they are over a limit as a whole.
   */
  declare(declarations: readonly unknown[], can: readonly Permission[]): Declared {
    const { limits } = this;
    if (declarations.length > limits.maxToolsPerListener) {
      const message = overLimit(`A listener with ${declarations.length} tools`, "maxToolsPerListener", limits);
      throw new ToolferryError("limit_reached", message);
    }
    const tools = new Map<string, OfferedTool>();
    const refused: RefusedTool[] = [];
    const setHash = createHash("sha256");
    let bytes = 0;
    const known = this.#readAhead.get(declarations);
    for (const [index, declaration] of declarations.entries()) {
      const reading = known?.[index] ?? this.#reading(declaration);
      const reason = typeof reading === "string" ? reading : this.#objection(reading.tool.spec, tools, can);
      if (typeof reading === "string" || reason) {
        const name = isRecord(declaration) && typeof declaration.name === "string" ? declaration.name : "";
        refused.push({ name: name.slice(0, 100), reason: reason ?? "" });
        continue;
      }
      bytes += reading.bytes;
      if (bytes > limits.maxSchemaBytes) {
        throw new ToolferryError("limit_reached", overLimit("The size of these tools", "maxSchemaBytes", limits));
      }
      const { name } = reading.tool.spec;
      setHash.update(reading.hash);
      tools.set(name, this.fixed.get(name) ?? reading.tool);
    }
    return { tools: this.#sets.share(setHash.digest("base64"), () => tools), refused };
  }

  /** Steps that each read one declaration, so that a later `declare` of the same list has little left to do. */
  readAhead(declarations: readonly unknown[]): (() => void)[] {
    const readings: Reading[] = [];
    this.#readAhead.set(declarations, readings);
    let bytes = 0;
    return declarations.map((declaration, index) => () => {
      if (bytes > this.limits.maxSchemaBytes) return;
      const reading = this.#reading(declaration);
      readings[index] = reading;
      if (typeof reading !== "string") bytes += reading.bytes;
    });
  }

  #reading(declaration: unknown): Reading {
    const spec = this.#read(declaration);
    if (typeof spec === "string") return spec;
    const json = JSON.stringify(spec);
    const hash = createHash("sha256").update(json).digest("base64");
    const tool = this.#tools.share(hash, () => new OfferedTool(deepFreeze(spec), this.log));
    return { tool, bytes: Buffer.byteLength(json), hash };
  }

  #read(declaration: unknown): ToolSpec | string {
    if (!isRecord(declaration)) return "A tool must be an object.";
    const nameProblem = toolNameProblem(declaration.name);
    if (nameProblem) return nameProblem;
    const fields = dropNulls({ ...declaration });
    const problem = problemIn(toolShape, fields);
    if (problem) return `Tool "${declaration.name}": ${problem}.`;
    try {
      return toValue(specOf(fields as ToolDeclaration), this.limits) as unknown as ToolSpec;
    } catch (error) {
      return `Tool "${declaration.name}" cannot be advertised: ${describeThrown(error)}.`;
    }
  }

  #objection(spec: ToolSpec, accepted: ToolSet, can: readonly Permission[]): string | undefined {
    const fixed = this.fixed.get(spec.name);
    if (accepted.has(spec.name)) return "It is declared twice; the first stands.";
    if (fixed?.local) return "The server has a tool of that name, and a client cannot shadow it.";
    if (!fixed && this.onlyPinned) return "The server accepts only the tools that it has pinned in clientTools.";
    const needed = permissionFor(fixed?.spec ?? spec);
    return can.includes(needed) ? undefined : `The token lacks the "${needed}" permission.`;
  }
}

/** Whoever runs `ask_user` speaks for the person, however the tool is declared. */
export const permissionFor = ({ name, interactive }: ToolSpec): Permission =>
  interactive || name === "ask_user" ? "answer" : "host";

/** Values by key, for as long as something else holds them. */
class WeakTable<T extends object> {
  readonly #refs = new Map<string, WeakRef<T>>();
  readonly #reaper = new FinalizationRegistry<string>((key) => {
    if (!this.#refs.get(key)?.deref()) this.#refs.delete(key);
  });

  share(key: string, make: () => T): T {
    const known = this.#refs.get(key)?.deref();
    if (known) return known;
    const made = make();
    this.#refs.set(key, new WeakRef(made));
    this.#reaper.register(made, key);
    return made;
  }
}

function deepFreeze<T>(value: T): T {
  if (isRecord(value) || Array.isArray(value)) for (const item of Object.values(Object.freeze(value))) deepFreeze(item);
  return value;
}
