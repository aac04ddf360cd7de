import { nanoid } from "nanoid";
import { visibleLine } from "../../../base/visible-text.js";
import type { Outcome } from "../../../protocol/outcome.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import { isRecord } from "../../../protocol/value.js";
import { argumentFields, type Draft, type Fields } from "./argument-fields.js";
import { failureWords } from "./call-words.js";
import type { Credentials } from "./credentials.js";
import { button, element, field, fill, form, problemLine, submitButton } from "./element.js";
import { resultText } from "./result-text.js";
import { clipped, duration, outputText, problemText, prose } from "./shown-text.js";

/** Run ignores a second press this soon after the first, as from a double tap, even if the call has ended. */
const REPEAT_MS = 400;

/** The form that dispatches a call as an agent would, through the server's HTTP API. */
export class TryTool {
  readonly root: HTMLElement;
  readonly #select = element("select", { onchange: () => this.#pick(), onfocus: () => void this.refresh() });
  readonly #about = element("p", "quiet description");
  readonly #inputs = element("div", "stack");
  readonly #run = submitButton("Run");
  readonly #stop = button("Cancel", () => this.#running?.abort());
  readonly #problem = problemLine();
  readonly #result = element("div", { className: "stack", role: "status" });
  readonly #listProblem = problemLine();
  readonly #drafts = new Map<string, Draft>();
  #tools: ToolSpec[] = [];
  /** The tool that the person has picked or typed for. It stays on the form while its host is away. */
  #kept: ToolSpec | undefined;
  #ranAt = -Infinity;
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
      this.#listProblem,
      this.#problem,
      this.#result,
    );
    this.#inputs.oninput = () => {
      this.#kept = this.#selected;
      this.#problem.textContent = "";
    };
    this.root.oninput = () => {
      this.#ranAt = -Infinity;
    };
  }

  /** Clears an error from the outage, and lists the tools again. */
  reconnected(): void {
    this.#problem.textContent = "";
    void this.refresh();
  }

  /** Lists the tools again. What the person has typed stays. */
  async refresh(): Promise<void> {
    const listing = ++this.#listings;
    try {
      const tools = await this.#request<ToolSpec[]>("tools");
      const listed = JSON.stringify(tools);
      if (listing !== this.#listings) return;
      this.#listProblem.textContent = "";
      if (listed === this.#listed) return;
      [this.#tools, this.#listed] = [tools, listed];
      const options = tools.map(({ name }) =>
        element("option", { value: name, selected: name === this.#select.value }, visibleLine(name, 64)),
      );
      const away = this.#kept && !tools.some(({ name }) => name === this.#kept?.name) ? this.#kept.name : undefined;
      const awayOption =
        away && element("option", { value: away, selected: true }, `${visibleLine(away, 64)} (not offered now)`);
      fill(this.#select, [...options, awayOption]);
      this.#choose();
    } catch (error) {
      if (listing === this.#listings)
        this.#listProblem.textContent = `The tools could not be listed. ${problemText(error)}`;
    }
  }

  get #selected(): ToolSpec | undefined {
    return [...this.#tools, this.#kept].find((tool) => tool?.name === this.#select.value);
  }

  #pick(): void {
    this.#kept = this.#selected;
    this.#problem.textContent = "";
    fill(this.#result, []);
    this.#choose();
  }

  #choose(): void {
    const tool = this.#selected;
    const chosen = JSON.stringify(tool ?? null);
    if (chosen === this.#chosen) return;
    this.#chosen = chosen;
    const [opening = ""] = tool?.description.split(/\n|(?<=.{60}\.) /, 1) ?? ["No listener offers a tool yet."];
    this.#about.textContent = prose(clipped(opening, 2000));
    const draft = this.#drafts.get(this.#select.value) ?? new Map();
    this.#drafts.set(this.#select.value, draft);
    this.#fields = tool && argumentFields(tool.inputSchema, draft);
    this.#run.hidden = !tool;
    fill(this.#inputs, this.#fields?.nodes ?? []);
  }

  async #dispatch(): Promise<void> {
    if (this.#running || !this.#fields || performance.now() - this.#ranAt < REPEAT_MS) return;
    const running = new AbortController();
    this.#setRunning(running);
    this.#problem.textContent = "";
    fill(this.#result, []);
    try {
      const body = JSON.stringify({ id: `try_${nanoid(8)}`, name: this.#select.value, args: this.#fields.read() });
      this.#ranAt = performance.now();
      const outcome = await this.#request<Outcome>("calls", { method: "POST", body, signal: running.signal });
      const exitCode = isRecord(outcome.output) ? outcome.output.exit_code : undefined;
      const failure = outcome.ok
        ? typeof exitCode === "number" && exitCode !== 0 && `exit code ${exitCode}`
        : failureWords(outcome.error.code);
      const text = resultText(outcome.name, outcome.ok, outcome.content);
      fill(this.#result, [
        element(
          "strong",
          failure ? "bad" : "good",
          failure ? `Failed: ${visibleLine(failure)}` : `Done in ${duration(outcome.durationMs)}`,
        ),
        text && element("pre", { tabIndex: 0 }, outputText(clipped(text)).trimEnd()),
      ]);
    } catch (error) {
      const cancelled = running.signal.aborted;
      this.#problem.textContent = cancelled ? "Cancelled. It may have run." : problemText(error);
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
