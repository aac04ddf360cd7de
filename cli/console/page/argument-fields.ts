import { visibleJson, visibleLine } from "../../../base/visible-text.js";
import { describeThrown } from "../../../protocol/errors.js";
import { isRecord } from "../../../protocol/value.js";
import { element, field, VERBATIM } from "./element.js";

const MAX_FIELDS = 40;

export interface Fields {
  nodes: HTMLElement[];
  /** @throws Error that names a field whose text is not JSON. Any other checking is the server's. */
  read(): unknown;
}

/** What the person has typed for one tool, by the field's name. */
export type Draft = Map<string, string>;

/**
 * A field for each property of a tool's input schema. A schema that is not such a list gets one field of JSON. The
 * fields start from `draft`, and keep it up to date.
 */
export function argumentFields(schema: Record<string, unknown>, draft: Draft): Fields {
  const listed = isRecord(schema.properties) ? Object.entries(schema.properties) : undefined;
  if (!listed || listed.length > MAX_FIELDS) {
    const whole = oneField("Arguments", { type: "object" }, false, draft);
    return { nodes: [whole.node], read: () => whole.read() ?? {} };
  }
  const required = Array.isArray(schema.required) ? schema.required : [];
  const fields = listed.map(([name, rule]) =>
    oneField(name, isRecord(rule) ? rule : {}, required.includes(name), draft),
  );
  const nodesOf = (wanted: boolean) => fields.filter((each) => each.required === wanted).map(({ node }) => node);
  const [needed, optional] = [nodesOf(true), nodesOf(false)];
  const open = fields.some((each) => !each.required && draft.get(each.name));
  const more = () =>
    element("details", { className: "more", open }, element("summary", "", "Optional arguments"), ...optional);
  return {
    nodes: needed.length > 0 && optional.length > 0 ? [...needed, more()] : [...needed, ...optional],
    read: () => Object.fromEntries(fields.map(({ name, read }) => [name, read()])),
  };
}

function oneField(name: string, rule: Record<string, unknown>, required: boolean, draft: Draft) {
  const label = visibleLine(name, 64);
  const choices = rule.type === "boolean" ? [true, false] : Array.isArray(rule.enum) ? rule.enum : undefined;
  const isText = rule.type === "string" && !choices;
  const placeholder = isText ? "" : rule.type === "number" || rule.type === "integer" ? "A number" : "JSON";
  const control = choices
    ? element("select", "", element("option"), ...choices.map((choice) => element("option", "", visibleJson(choice))))
    : element("textarea", { ...VERBATIM, rows: 1, placeholder });
  control.value = draft.get(name) ?? "";
  control.oninput = () => draft.set(name, control.value);
  if (typeof rule.description === "string") control.title = visibleLine(rule.description, 500);

  const read = (): unknown => {
    if (control.value === "") return isText && required ? "" : undefined;
    if (control instanceof HTMLSelectElement) return choices?.[control.selectedIndex - 1];
    try {
      return isText ? control.value : JSON.parse(control.value);
    } catch (error) {
      throw new Error(`${label} is not JSON: ${describeThrown(error)}`);
    }
  };
  return { name, required, node: field(label, control), read };
}
