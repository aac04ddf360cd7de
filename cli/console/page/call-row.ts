import { visibleLine } from "../../../base/visible-text.js";
import type { WatchedCall } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";
import { CallOutput } from "./call-output.js";
import { element } from "./element.js";
import { duration, jsonText } from "./shown-text.js";

const RAN = { no: "The tool did not run.", yes: "The tool ran.", maybe: "The tool may have run." };
/** A shorter wait is ordinary network delay, and is not shown. */
const NOTABLE_WAIT_MS = 100;

/** One call in the timeline. It keeps only what it shows, since arguments and results can be large. */
export class CallRow {
  readonly root: HTMLElement;
  readonly output = new CallOutput();
  /** `unknown` is a call that may have finished while the page was not connected. */
  state: WatchedCall["state"] | "unknown" = "pending";
  readonly #details: HTMLDetailsElement;
  readonly #gist = element("span", "gist");
  readonly #status = element("span", "status");
  readonly #times = element("span", "times");
  readonly #facts = element("span", "facts");
  readonly #verdict = element("p", "verdict");
  readonly #args = element("pre");
  #clock = { at: 0, waitedMs: 0, runningMs: 0 };
  /** Set once a person has opened or closed the row, after which it no longer opens by itself. */
  #touched = false;

  constructor({ name, callId }: WatchedCall) {
    const summary = element(
      "summary",
      "",
      element("span", { className: "mark", ariaHidden: "true" }),
      element("span", "what", element("strong", "", visibleLine(name, 64)), " ", this.#gist),
      this.#status,
      element("span", "about", this.#times, this.#facts),
    );
    summary.onclick = () => {
      this.#touched = true;
    };
    const args = element(
      "details",
      "more",
      element("summary", "", `Arguments of ${visibleLine(callId, 64)}`),
      this.#args,
    );
    this.#details = element("details", "", summary, element("div", "body", this.#verdict, this.output.root, args));
    this.root = element("li", "call", this.#details);
  }

  update(call: WatchedCall): void {
    const { outcome, progress, args } = call;
    // `runningMs` counts the round trip in which an executor refuses a call or asks for its approval.
    const runningMs = call.state === "waiting" || outcome?.error?.ran === "no" ? 0 : call.runningMs;
    this.#clock = { at: performance.now(), waitedMs: Math.max(0, call.elapsedMs - runningMs), runningMs };
    if (args !== undefined && (progress === undefined || !this.#args.firstChild)) {
      this.#gist.textContent = visibleLine(gistOf(args), 300);
      this.#args.textContent = jsonText(args);
    }
    this.#facts.textContent = factsOf(call);
    this.state = call.state;
    if (outcome) {
      const { error, content } = outcome;
      this.#show(outcome.ok ? "done" : "failed", error?.code.replaceAll("_", " "));
      this.#verdict.textContent = error ? RAN[error.ran] : "";
      this.output.finish(content);
    } else {
      this.#show(call.state, call.state === "waiting" ? "waiting for a person" : undefined);
      this.#verdict.textContent = "";
      if (progress !== undefined) this.output.progress(progress);
    }
    if (!this.#touched && (progress !== undefined || this.output.imageBytes > 0)) this.#details.open = true;
    this.tick();
  }

  /**
   * Marks the call's state as unknown after lost frames. If the call is still open, the server will send its state
   * again.
   */
  markUnknown(): void {
    if (this.state === "finished") return;
    this.state = "unknown";
    this.#show("unknown", "outcome not seen");
    this.#verdict.textContent = "The console was disconnected, and has not heard how this call ended.";
  }

  tick(): void {
    const { at, waitedMs, runningMs } = this.#clock;
    const open = this.state !== "finished" && this.state !== "unknown";
    const since = open ? performance.now() - at : 0;
    const running = this.state === "running";
    const [waited, ran] = running ? [waitedMs, runningMs + since] : [waitedMs + since, runningMs];
    const times = [];
    if (waited >= NOTABLE_WAIT_MS || ran === 0) times.push(`waited ${duration(waited)}`);
    if (ran > 0) times.push(`${running ? "running" : "ran"} ${duration(ran)}`);
    this.#times.textContent = times.join(" · ");
  }

  #show(look: string, label = look): void {
    this.root.dataset.look = look;
    this.#status.textContent = visibleLine(label, 40);
  }
}

/** The argument that says best what a call is about. */
function gistOf(args: unknown): string {
  if (!isRecord(args)) return typeof args === "string" ? args : "";
  const [asked] = Array.isArray(args.questions) ? args.questions : [];
  const likely = [args.command, args.pattern, args.path, isRecord(asked) && asked.question, ...Object.values(args)];
  return likely.find((value) => typeof value === "string") ?? "";
}

function factsOf({ executor, approvedBy, childId }: WatchedCall): string {
  const { subject, name } = approvedBy ?? {};
  const approver = subject && name ? `${subject} (${name})` : (subject ?? name ?? "the server");
  const facts = [
    executor && `on ${executor.name ?? executor.id}`,
    childId && `for sub-agent ${childId}`,
    approvedBy && `approved by ${approver}`,
  ];
  return facts.map((fact) => (fact ? ` · ${visibleLine(fact, 120)}` : "")).join("");
}
