import { defineTool, type Tool, ToolError } from "toolferry/client";
import * as z from "zod/mini";

/** Tools that read and work the part of a page inside `root`. The agent can reach nothing outside it. */
export function domTools(root: HTMLElement): Tool[] {
  const fields = () => [...root.querySelectorAll("input")].filter(({ type }) => !["password", "hidden"].includes(type));
  const buttons = () => [...root.querySelectorAll("button")];

  function find<Control extends HTMLElement>(controls: Control[], id: string): Control {
    const control = controls.find((each) => each.id === id);
    if (control) return control;
    throw new ToolError(`There is no "${id}". Use one of: ${controls.map((each) => each.id).join(", ")}.`);
  }

  return [
    defineTool({
      name: "read_page",
      description: "The page's text, its fields and its buttons.",
      effect: "read",
      run: () => ({
        // biome-ignore lint/performance/useDomNodeTextContent: the agent should read only what is shown
        text: root.innerText,
        fields: fields().map(({ id, labels, value }) => ({ id, label: labels?.[0]?.textContent.trim(), value })),
        buttons: buttons().map(({ id, textContent }) => ({ id, label: textContent })),
      }),
    }),
    defineTool({
      name: "fill",
      description: "Type a value into a field, by its id from read_page.",
      input: z.object({ id: z.string(), value: z.string() }),
      run: ({ id, value }) => {
        const field = find(fields(), id);
        field.value = value;
        field.dispatchEvent(new Event("input", { bubbles: true }));
        return field.validationMessage ? `Filled, but the page says: ${field.validationMessage}` : "Filled.";
      },
    }),
    defineTool({
      name: "click",
      description: "Press a button, by its id from read_page.",
      input: z.object({ id: z.string() }),
      // A button may spend money. As a destructive tool, it needs the person's approval in the page's trust mode.
      effect: "destructive",
      prepare: ({ id }) => ({ summary: `Press "${find(buttons(), id).textContent}"` }),
      run: ({ id }) => {
        find(buttons(), id).click();
        return "Pressed.";
      },
    }),
  ];
}
