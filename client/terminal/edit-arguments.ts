import { canonical } from "../../base/values.js";
import { visibleJson, visibleLine } from "../../base/visible-text.js";
import { describeThrown } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/value.js";
import type { Dialog } from "./dialog.js";

/** The longest value that can be edited. A field is redrawn at every key, so it must fit on the screen. */
const MAX_EDITED_CHARS = 1500;

/** Lets a person change one argument, or all as JSON. Gives nothing if they go back. */
export async function editArguments(dialog: Dialog, given: unknown): Promise<Record<string, unknown> | undefined> {
  const args = isRecord(given) ? given : {};
  const choice = await dialog.choose<{ key?: string }>("Edit which argument? (Esc goes back)", [
    ...Object.keys(args).map((key) => ({ value: { key }, label: visibleLine(key, 60) })),
    { value: {}, label: "All of them, as JSON" },
  ]);
  if (!choice) return undefined;
  const { key } = choice;
  if (key === undefined) {
    const all = await editValue(dialog, "The arguments", args, true);
    return isRecord(all) ? all : undefined;
  }
  const value = await editValue(dialog, visibleLine(key, 60), args[key], false);
  return value === undefined ? undefined : { ...args, [key]: value };
}

async function editValue(dialog: Dialog, name: string, value: unknown, mustBeObject: boolean): Promise<unknown> {
  const warn = (text: string) => dialog.show([{ text, style: "yellow" }], "Go back");
  // Text with line breaks or hidden characters is edited as JSON, where they can be seen and survive.
  const plain = typeof value === "string" && visibleLine(value) === value;
  let text: string | undefined = plain ? value : visibleJson(value);
  if (text.length > MAX_EDITED_CHARS || (!plain && canonical(JSON.parse(text)) !== canonical(value))) {
    await warn(`Bytes, and values of over ${MAX_EDITED_CHARS} characters, cannot be edited here.`);
    return undefined;
  }
  if (plain) return dialog.write(`${name} (Esc goes back)`, text);
  for (;;) {
    text = await dialog.write(`${name}, as JSON with text in "quotes" (Esc goes back)`, text);
    if (text === undefined) return undefined;
    try {
      const edited: unknown = JSON.parse(text);
      if (!mustBeObject || isRecord(edited)) return edited;
      await warn("The arguments must be a JSON object.");
    } catch (error) {
      await warn(`That is not JSON: ${visibleLine(describeThrown(error), 200)}`);
    }
  }
}
