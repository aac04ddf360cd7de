export type Child = Node | string | false | undefined;

const isShown = (child: Child): child is Node | string => Boolean(child);

/** The only way in which the console makes markup. A string becomes a text node, so no text is ever parsed. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (typeof properties !== "string") Object.assign(node, properties);
  else if (properties) node.className = properties;
  fill(node, children);
  return node;
}

export function fill(parent: Element, children: Child[]): void {
  parent.replaceChildren();
  for (const child of children) if (isShown(child)) parent.append(child);
}

export const button = (label: string, onclick: () => void, className = ""): HTMLButtonElement =>
  element("button", { type: "button", className, onclick }, label);

export const submitButton = (label: string): HTMLButtonElement =>
  element("button", { type: "submit", className: "primary" }, label);

/** A form that is handled here, and never sent by the browser. */
export function form(submit: () => void, ...children: Child[]): HTMLFormElement {
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    submit();
  };
  return element("form", { onsubmit, autocomplete: "off" }, ...children);
}

export const field = (label: string, control: HTMLElement): HTMLElement =>
  element("label", "field", element("span", "", label), control);

/** An element for an error message. It takes no room while it is empty. */
export const problemLine = (): HTMLElement => element("p", { className: "problem", role: "alert" });

/** Properties for a field whose text is not prose, and which a phone must not correct. */
export const VERBATIM = { className: "mono", spellcheck: false, autocapitalize: "off" };
