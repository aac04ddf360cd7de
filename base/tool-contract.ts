import type { StandardSchema, ToolDeclaration, ToolSpec } from "../protocol/tool.js";
import { defineTool, jsonSchemaOf, specOf } from "./define-tool.js";

/** What {@link toolContract} takes: a tool without its code, and with the schema of its result. */
export interface ContractOptions<Input extends StandardSchema, Output extends StandardSchema>
  extends Omit<ToolDeclaration, "inputSchema"> {
  /** The schema of the arguments. */
  input: Input;
  /** The schema of the result. */
  output: Output;
}

/** One definition of a tool for both ends. It can be spread into `defineTool`, pinned in `clientTools`, and called. */
export interface ToolContract<
  Input extends StandardSchema = StandardSchema,
  Output extends StandardSchema = StandardSchema,
> extends ToolSpec {
  input: Input;
  output: Output;
}

/** The type that a schema takes, in which a field that has a default is optional. */
export type SchemaInput<Schema extends StandardSchema> =
  NonNullable<Schema["~standard"]["types"]> extends { readonly input: infer Input } ? Input : unknown;

/** The type that a schema gives. */
export type SchemaOutput<Schema extends StandardSchema> = NonNullable<Schema["~standard"]["types"]>["output"];

/**
 * Describes a tool once, for an application that owns both the server and the client.
 * @example
 * const greet = toolContract({ name: "greet", input: z.object({ name: z.string() }), output: z.string() });
 * defineTool({ ...greet, run: ({ name }) => `Hello, ${name}` }); // on the client
 * const outcome = await conversation.call(greet, { name: "Ada" }); // on the server
 */
export function toolContract<Input extends StandardSchema, Output extends StandardSchema>(
  options: ContractOptions<Input, Output>,
): ToolContract<Input, Output> {
  for (const key of ["input", "output"] as const) {
    if (!options?.[key]?.["~standard"]) throw new TypeError(`toolContract: ${key} must be a zod schema.`);
  }
  if ("run" in options || "prepare" in options) {
    throw new TypeError("toolContract takes no code. Give that to defineTool({ ...contract, run }).");
  }
  const { input, output, prepares } = options;
  const spec = specOf(defineTool({ ...options, input: input as StandardSchema, output: undefined, run() {} }));
  // This refuses a result that JSON cannot hold, and learns how to read the dates and big integers of one that it can.
  jsonSchemaOf(`tool "${spec.name}"`, output, "output");
  return { ...spec, ...(prepares && { prepares }), input, output };
}
