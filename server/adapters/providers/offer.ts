import { checkFunction, checkKeys } from "../../../base/options.js";
import { TooMuchWork } from "../../../base/schema/work-meter.js";
import { visibleLine } from "../../../base/visible-text.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import type { Conversation } from "../../conversation.js";
import { type ObjectSchema, objectRoot } from "./object-root.js";
import { portableSchema } from "./portable-schema.js";

/** A tool that could not be shown to the model as it was declared. */
export interface ToolWarning {
  tool: string;
  /** `adapted`: the model sees a looser schema. `omitted`: it does not see the tool. */
  action: "adapted" | "omitted";
  message: string;
}

/** How to list a conversation's tools for a provider. */
export interface ToolsOptions {
  /** Gets every warning. By default each goes to `process.emitWarning`, once. */
  onWarning?(warning: ToolWarning): void;
}

/** What a provider requires besides a portable schema. */
export interface ToolRules {
  maxTools?: number;
  /** The provider takes only arguments whose names match `PLAIN_NAME`. */
  plainNames?: boolean;
}

export interface ProviderTool {
  name: string;
  description: string;
  schema: ObjectSchema;
}

const PLAIN_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;
const MAX_LOSSES_NAMED = 8;
const MAX_REMEMBERED_WARNINGS = 2048;
const warned = new Set<string>();

/** The conversation's tools, each with a schema that the provider takes. `owner` is the function that the user called. */
export async function providerTools(
  owner: string,
  conversation: Conversation,
  options: ToolsOptions,
  { maxTools = Infinity, plainNames = false }: ToolRules,
): Promise<ProviderTool[]> {
  checkConversation(owner, conversation);
  checkKeys(owner, options, ["onWarning"]);
  const { onWarning = warnOnce } = options;
  checkFunction(`${owner}: onWarning`, onWarning);
  const tools: ProviderTool[] = [];
  for (const spec of await conversation.tools()) {
    const { name } = spec;
    const losses = new Set<string>();
    const schema =
      tools.length < maxTools ? adapt(spec, plainNames, losses) : `the provider takes at most ${maxTools} tools`;
    if (typeof schema === "string") {
      onWarning({ tool: name, action: "omitted", message: `Tool "${name}" is left out: ${schema}.` });
      continue;
    }
    if (losses.size > 0) {
      const message = `The schema of tool "${name}" is loosened for the model: ${[...losses].slice(0, MAX_LOSSES_NAMED).join("; ")}.`;
      onWarning({ tool: name, action: "adapted", message });
    }
    tools.push({ name, description: spec.description.toWellFormed(), schema });
  }
  return tools;
}

/** Refuses anything but a conversation's handle, since passing its id is an easy mistake. */
export function checkConversation(owner: string, conversation: Conversation): void {
  if (typeof conversation?.dispatchBatch !== "function")
    throw new TypeError(`${owner} takes what server.conversation(id) returns.`);
}

/** The tool's schema as the provider takes it, or the reason why the tool must be left out. */
function adapt({ inputSchema }: ToolSpec, plainNames: boolean, losses: Set<string>): ObjectSchema | string {
  let schema: ObjectSchema | undefined;
  try {
    const portable = portableSchema(inputSchema);
    for (const loss of portable.losses) losses.add(loss);
    schema = objectRoot(portable.schema, losses);
  } catch (error) {
    if (error instanceof TooMuchWork) return "its schema is too large to adapt";
    throw error;
  }
  if (!schema) return "its arguments are not an object";
  const required = new Set(schema.required);
  for (const name of Object.keys(schema.properties)) {
    if (!plainNames || PLAIN_NAME.test(name)) continue;
    const problem = `argument "${visibleLine(name, 80)}" has a name that does not match ${PLAIN_NAME.source}`;
    if (required.has(name)) return `its required ${problem}`;
    losses.add(`its optional ${problem}, and is dropped`);
    delete schema.properties[name];
  }
  // Half of a surrogate pair, in a key or a value, makes a request's JSON invalid for some providers.
  return JSON.parse(
    JSON.stringify(schema).replace(/\\(?:\\|ud[89a-f]..)/g, (found) => (found === "\\\\" ? found : "\ufffd")),
  );
}

function warnOnce({ message }: ToolWarning): void {
  if (warned.has(message)) return;
  if (warned.size >= MAX_REMEMBERED_WARNINGS) warned.clear();
  warned.add(message);
  process.emitWarning(message, "ToolferryWarning");
}
