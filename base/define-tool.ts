import type { $ZodType } from "zod/v4/core";
import { describeThrown } from "../protocol/errors.js";
import { problemIn } from "../protocol/shape.js";
import type {
  JsonSchema,
  StandardSchema,
  Tool,
  ToolContext,
  ToolDeclaration,
  ToolDefinition,
  ToolSpec,
} from "../protocol/tool.js";
import { toolFields, toolShape } from "../protocol/tool-schema.js";
import { EFFECTS } from "../protocol/trust.js";
import { isRecord } from "../protocol/value.js";
import { mistakeIn } from "./input/schema-mistakes.js";
import { jsonSchemaOfZod } from "./input/zod-json.js";
import {
  checkChoice,
  checkDuration,
  checkFlag,
  checkFunction,
  checkKeys,
  checkString,
  unknownName,
} from "./options.js";

const REQUIRED = ["name", "description", "inputSchema", "effect"];

/** The optional fields of a {@link ToolSpec}. */
const TRAITS = Object.keys(toolFields).filter((key) => !REQUIRED.includes(key)) as (keyof ToolSpec)[];

/** The keywords by which a schema can have properties that its own `properties` does not name. */
const OTHER_PROPERTIES = [
  "$ref",
  "allOf",
  "anyOf",
  "oneOf",
  "if",
  "patternProperties",
  "dependentSchemas",
  "dependencies",
];

const DEFINITION_KEYS = ["name", "description", "input", "output", "effect", "guarded", "prepare", "run", ...TRAITS];

/**
 * Makes a tool, and refuses at once one that could not be offered to a model, or whose arguments would go unchecked.
 * @example
 * const greet = defineTool({
 *   name: "greet",
 *   description: "Greet someone by name.",
 *   input: z.object({ name: z.string() }),
 *   effect: "read",
 *   run: ({ name }) => `Hello, ${name}`,
 * });
 */
export function defineTool<Args = Record<string, unknown>, Context = ToolContext, Result = unknown>(
  definition: ToolDefinition<Args, Context, Result>,
): Tool<Args, Context> {
  const tool = defineForeignTool(definition as ToolDefinition<Args, Context>);
  if (tool.input) checkArgumentNames(tool);
  else checkDeclaration(tool, "input");
  return tool;
}

/**
 * Refuses a developer's JSON Schema that has a mistake, and a declaration that contradicts its schema.
 * @param field what the developer called the schema
 */
export function checkDeclaration(tool: ToolDeclaration, field: string): void {
  const mistake = mistakeIn(field, tool.inputSchema);
  if (mistake) throw new TypeError(`tool "${tool.name}": ${mistake}${mistake.endsWith("?") ? "" : "."}`);
  checkArgumentNames(tool);
}

function checkArgumentNames({ name, inputSchema, paths = [] }: ToolDeclaration): void {
  const { properties, additionalProperties } = inputSchema;
  // A misspelt name in `paths` would exempt the argument from every rule on paths.
  const names = isRecord(properties) ? Object.keys(properties) : [];
  const hasOthers = additionalProperties || OTHER_PROPERTIES.some((keyword) => keyword in inputSchema);
  const stray = names.length > 0 && !hasOthers ? paths.find((path) => !names.includes(path)) : undefined;
  if (stray !== undefined) throw unknownName(`tool "${name}": paths: its input`, "argument", stray, names);
}

/**
 * Like `defineTool`, for a JSON Schema that the developer did not write and cannot mend, such as an MCP server's. A
 * keyword that cannot be compiled is skipped, and all others hold.
 */
export function defineForeignTool<Args = Record<string, unknown>, Context = ToolContext>(
  definition: ToolDefinition<Args, Context>,
): Tool<Args, Context> {
  if (typeof definition !== "object" || !definition)
    throw new TypeError("defineTool takes one object, with a name and a run function.");
  const { name, description = "", effect = "write" } = definition;
  const problem = toolNameProblem(name);
  if (problem) throw new TypeError(problem);
  const owner = `tool "${name}"`;
  // `inputSchema` is let through so that `defineTool({ ...tool, name })` works.
  checkKeys(owner, definition, [...DEFINITION_KEYS, "inputSchema"]);
  if (typeof definition.run !== "function") throw new TypeError(`${owner} needs a run function.`);
  checkFunction(`${owner}: prepare`, definition.prepare);
  checkFlag(`${owner}: guarded`, definition.guarded);
  checkString(`${owner}: description`, description);
  checkChoice(`${owner}: effect`, effect, EFFECTS);
  checkDuration(`${owner}: timeoutMs`, definition.timeoutMs);

  const input = definition.input ?? (definition as Partial<ToolSpec>).inputSchema ?? { type: "object", properties: {} };
  const standard = (input as JsonSchema)["~standard"] ? (input as StandardSchema<Args>) : undefined;
  const inputSchema = standard ? jsonSchemaOf(owner, standard) : input;
  if (!isRecord(inputSchema)) throw new TypeError(`${owner}: input must be a zod schema or a JSON Schema object.`);
  const prepares = definition.prepare ? true : undefined;
  const tool = { ...definition, description, effect, inputSchema, input: standard, prepares };
  const fault = problemIn(toolShape, tool);
  if (fault) throw new TypeError(`${owner}: ${fault}.`);
  return tool;
}

export function jsonSchemaOf(owner: string, schema: StandardSchema, field = "input"): unknown {
  try {
    if ("_zod" in schema) return jsonSchemaOfZod(schema as unknown as $ZodType);
    const { jsonSchema } = schema["~standard"] as { jsonSchema?: { input(options: object): unknown } };
    if (jsonSchema) return jsonSchema.input({ target: "draft-2020-12" });
  } catch (cause) {
    throw new TypeError(`${owner}: ${field} cannot be written as JSON Schema: ${describeThrown(cause)}`, { cause });
  }
  throw new TypeError(`${owner}: ${field} gives no JSON Schema. Use zod 4, or pass the JSON Schema itself.`);
}

/** Why a model provider would refuse this tool name, or `undefined` if all accept it. */
export function toolNameProblem(name: unknown): string | undefined {
  if (typeof name !== "string" || name === "") return "A tool needs a name.";
  const stray = /[^A-Za-z0-9_-]/u.exec(name)?.[0];
  let reason: string;
  if (name.length > 64) reason = `it has ${name.length} characters, and 64 is the most`;
  else if (stray) reason = `it contains ${JSON.stringify(stray)}`;
  else if (/^[0-9-]/.test(name)) reason = "it must start with a letter or an underscore";
  else return undefined;
  const shown = JSON.stringify(name.slice(0, 100));
  return `Some model providers would refuse the tool name ${shown}: ${reason}. Names match ^[A-Za-z_][A-Za-z0-9_-]{0,63}$.`;
}

/** The advertised part of a tool, with its defaults. */
export function specOf(tool: ToolDeclaration): ToolSpec {
  const { name, description = "", inputSchema, effect = "write" } = tool;
  const traits = TRAITS.filter((trait) => tool[trait] !== undefined).map((trait) => [trait, tool[trait]]);
  return { name, description, inputSchema, effect, ...Object.fromEntries(traits) };
}

/** The built-in `patch` and `move` give way to an application's own tool of the same name, which may be older. */
export const givesWay = (tool: Partial<ToolSpec>, namesake: Partial<ToolSpec>): boolean =>
  tool.changesFiles !== undefined && namesake.changesFiles === undefined;
