import { nanoid } from "nanoid";
import { visibleLine } from "../../../base/visible-text.js";
import { describeThrown } from "../../../protocol/errors.js";
import type { Outcome } from "../../../protocol/outcome.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import { isRecord } from "../../../protocol/value.js";
import { argumentFields, type Fields } from "./argument-fields.js";
import type { Credentials } from "./credentials.js";
import { button, element, field, fill, form, problemLine, submitButton } from "./element.js";
import { clipped, duration, outputText, prose } from "./shown-text.js";

/** The form that dispatches a call as an agent would, through the server's HTTP API. */
export class TryTool {
  readonly root: HTMLElement;
  readonly #select = element("select", { onchange: () => this.#choose(), onfocus: () => void this.refresh() });
  readonly #about = element("p", "quiet description");
  readonly #inputs = element("div", "stack");
  readonly #run = submitButton("Run");
  readonly #stop = button("Cancel", () => this.#running?.abort());
  readonly #problem = problemLine();
  readonly #result = element("div", { className: "stack", role: "status" });
  #tools: ToolSpec[] = [];
  #listed = "";
  #listings = 0;
  #chosen = "";
  #fields: Fields | undefined;
  #running: AbortController | undefined;

  constructor(private readonly credentials: Credentials) {
    this.#stop.hidden = true;
    this.root = form(
      () => void this.#dispatch(),
      field("Tool", this.#select),
      this.#about,
      this.#inputs,
      element("div", "actions", this.#run, this.#stop),
      this.#problem,
      this.#result,
    );
  }

  /** Lists the tools again. What the person has typed stays, unless their tool has changed. */
  async refresh(): Promise<void> {
    const listing = ++this.#listings;
    try {
      const tools = await this.#request<ToolSpec[]>("tools");
      const listed = JSON.stringify(tools);
      if (listing !== this.#listings || listed === this.#listed) return;
      [this.#tools, this.#listed] = [tools, listed];
      const options = tools.map(({ name }) =>
        element("option", { value: name, selected: name === this.#select.value }, visibleLine(name, 64)),
      );
      fill(this.#select, options);
      this.#problem.textContent = "";
      this.#choose();
    } catch (error) {
      this.#problem.textContent = `The tools could not be listed. ${visibleLine(describeThrown(error), 500)}`;
    }
  }

  #choose(): void {
    const tool = this.#tools.find(({ name }) => name === this.#select.value);
    const chosen = JSON.stringify(tool ?? null);
    if (chosen === this.#chosen) return;
    this.#chosen = chosen;
    const [opening = ""] = tool?.description.split("\n", 1) ?? ["No listener offers a tool yet."];
    this.#about.textContent = prose(clipped(opening, 2000));
    this.#fields = tool && argumentFields(tool.inputSchema);
    fill(this.#inputs, this.#fields?.nodes ?? []);
  }

  async #dispatch(): Promise<void> {
    if (this.#running || !this.#fields) return;
    const running = new AbortController();
    this.#setRunning(running);
    this.#problem.textContent = "";
    fill(this.#result, []);
    try {
      const body = JSON.stringify({ id: `try_${nanoid(8)}`, name: this.#select.value, args: this.#fields.read() });
      const outcome = await this.#request<Outcome>("calls", { method: "POST", body, signal: running.signal });
      const verdict = outcome.ok ? `Done in ${duration(outcome.durationMs)}` : `Failed: ${outcome.error.code}`;
      fill(this.#result, [
        element("strong", outcome.ok ? "good" : "bad", visibleLine(verdict)),
        outcome.text && element("pre", { tabIndex: 0 }, outputText(clipped(outcome.text)).trimEnd()),
      ]);
    } catch (error) {
      const cancelled = running.signal.aborted;
      this.#problem.textContent = cancelled ? "Cancelled. It may have run." : visibleLine(describeThrown(error), 500);
    } finally {
      this.#setRunning(undefined);
    }
  }

  #setRunning(running: AbortController | undefined): void {
    this.#running = running;
    // `ariaDisabled` is used because `disabled` would drop the keyboard's focus.
    this.#run.ariaDisabled = running ? "true" : null;
    if (!running && document.activeElement === this.#stop) this.#run.focus();
    this.#stop.hidden = !running;
  }

  async #request<Body>(route: string, init?: RequestInit): Promise<Body> {
    const { token, conversation } = this.credentials;
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`v1/conversations/${encodeURIComponent(conversation)}/${route}`, { ...init, headers });
    if (response.ok) return response.json();
    const body: unknown = await response.json().catch(() => undefined);
    const why = isRecord(body) && isRecord(body.error) ? body.error.message : response.statusText;
    throw new Error(`The server answered ${response.status}: ${why}`);
  }
}
