import { canonical } from "../../../base/values.js";
import { visibleJson, visibleLine } from "../../../base/visible-text.js";
import { describeThrown } from "../../../protocol/errors.js";
import { element, field, VERBATIM } from "./element.js";

export interface ArgumentEditor {
  root: HTMLElement;
  /**
   * The edited arguments, or `undefined` if none was changed.
   * @throws Error that names a field whose text is not JSON.
   */
  read(): Record<string, unknown> | undefined;
}

/** A field for each argument of a call. One that is left alone keeps its exact value. */
export function argumentEditor(args: Record<string, unknown>): ArgumentEditor {
  const fields = Object.entries(args).map(([name, value]) => valueField(name, value));
  return {
    root: element("div", "stack editor", ...fields.map(({ node }) => node)),
    read: () =>
      fields.some(({ isChanged }) => isChanged())
        ? Object.fromEntries(fields.map(({ name, read }) => [name, read()]))
        : undefined,
  };
}

function valueField(name: string, value: unknown) {
  const label = visibleLine(name, 64);
  // Text with hidden characters is edited as JSON, where they can be seen and survive.
  const bare = typeof value === "string" ? value.replace(/[\t\n]/g, "x") : undefined;
  const isPlain = bare !== undefined && visibleLine(bare) === bare;
  const first = isPlain ? String(value) : visibleJson(value);
  const readOnly = !isPlain && canonical(JSON.parse(first)) !== canonical(value);
  const rows = Math.min(first.split("\n", 12).length, 12);
  const control = element("textarea", { ...VERBATIM, rows, readOnly, value: readOnly ? "(bytes)" : first });
  const isChanged = (): boolean => !readOnly && control.value !== first;
  const read = (): unknown => {
    if (!isChanged()) return value;
    try {
      return isPlain ? control.value : JSON.parse(control.value);
    } catch (error) {
      throw new Error(`${label} is not JSON: ${describeThrown(error)}`);
    }
  };
  return { name, node: field(isPlain || readOnly ? label : `${label}, as JSON`, control), isChanged, read };
}
