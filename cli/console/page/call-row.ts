import { visibleLine } from "../../../base/visible-text.js";
import type { WatchedCall } from "../../../client/index.js";
import { CallOutput } from "./call-output.js";
import { type Doubt, factsOf, gistOf, statusOf } from "./call-words.js";
import { button, element } from "./element.js";
import { resultText } from "./result-text.js";
import { clockTime, duration, jsonText } from "./shown-text.js";

/** A shorter wait is ordinary network delay, and is not shown. */
const NOTABLE_WAIT_MS = 100;

export interface RowOwner {
  /** Unset where the token does not allow stopping. */
  stop: ((key: string) => void) | undefined;
  nameOf(executor: NonNullable<WatchedCall["executor"]>): string;
  /** Why the state of this open call cannot be known now, if it cannot. */
  doubtAbout(call: WatchedCall): Doubt | undefined;
}

/** One call in the timeline. It keeps only what it shows, since arguments and results can be large. */
export class CallRow {
  readonly root: HTMLElement;
  readonly output = new CallOutput();
  readonly #details: HTMLDetailsElement;
  readonly #gist = element("span", "gist");
  readonly #status = element("span", "status");
  readonly #times = element("span", "times");
  readonly #facts = element("span", "facts");
  readonly #verdict = element("p", "verdict");
  readonly #args = element("pre", "", "They are too large to be kept.");
  readonly #stop: HTMLElement | undefined;
  /** The latest update, without its arguments, progress and content. */
  #call: WatchedCall;
  #updatedAt = 0;
  #device: string | undefined;
  #doubt: Doubt | undefined;
  #hasArgs = false;
  /** Set once a person has opened or closed the row, after which it no longer opens by itself. */
  #touched = false;

  constructor(
    call: WatchedCall,
    private readonly owner: RowOwner,
  ) {
    const name = visibleLine(call.name, 64);
    const { key } = call;
    const summary = element(
      "summary",
      "",
      element("span", { className: "mark", ariaHidden: "true" }),
      element("span", "what", element("strong", "", name), " ", this.#gist),
      this.#status,
      element("span", "about", this.#times, this.#facts),
    );
    summary.onclick = () => {
      this.#touched = true;
    };
    const heading = element("summary", "", `Arguments of ${visibleLine(call.callId, 64)}`);
    const args = element("details", "more", heading, this.#args);
    this.#details = element("details", "", summary, element("div", "body", this.#verdict, this.output.root, args));
    this.#stop = owner.stop && button("Stop", () => owner.stop?.(key), "small danger stop");
    if (this.#stop) this.#stop.ariaLabel = `Stop ${name}`;
    this.root = element("li", "call", this.#details, this.#stop);
    this.#call = call;
    if (call.state === "running") this.output.markHole();
  }

  /** `missed` is a call that may have finished while the page was not connected. */
  get state(): "open" | "missed" | "finished" {
    return this.#call.state === "finished" ? "finished" : this.#doubt === "missed" ? "missed" : "open";
  }

  update(call: WatchedCall): void {
    const { outcome, progress, args, executor } = call;
    this.#call = { ...call, args: undefined, progress: undefined, outcome: outcome && { ...outcome, content: [] } };
    this.#updatedAt = performance.now();
    if (this.#doubt === "missed") this.#doubt = undefined;
    if (args !== undefined && (progress === undefined || !this.#hasArgs)) {
      this.#hasArgs = true;
      this.#gist.textContent = gistOf(args);
      this.#args.textContent = jsonText(args);
    }
    this.#device = executor && this.owner.nameOf(executor);
    this.#facts.textContent = factsOf(call, this.#device);
    if (call.finishedAt) this.#facts.append(` · ${clockTime(call.finishedAt)}`);
    if (outcome) this.output.finish(resultText(call.name, outcome.ok, outcome.content), outcome.content);
    else if (progress !== undefined) this.output.progress(progress, call.progressSeq);
    const isLive = call.finishedAt === undefined;
    if (!this.#touched && isLive && (progress !== undefined || this.output.imageBytes > 0)) this.#details.open = true;
    this.#draw();
  }

  /** For lost frames. If the call is still open, the server will send its state again. */
  markMissed(): void {
    if (this.state !== "open") return;
    this.#doubt = "missed";
    this.#draw();
  }

  /** For when the page or a device has lost or regained its connection. */
  reconsider(): void {
    if (this.state === "open") this.#draw();
  }

  tick(): void {
    const { state, outcome, elapsedMs, runningMs } = this.#call;
    // `runningMs` counts the round trip in which an executor refuses a call or asks for its approval.
    const ranMs = state === "waiting" || outcome?.error?.ran === "no" ? 0 : runningMs;
    const waitedMs = Math.max(0, elapsedMs - ranMs);
    const since = this.state === "open" ? performance.now() - this.#updatedAt : 0;
    const running = state === "running";
    const [waited, ran] = running ? [waitedMs, ranMs + since] : [waitedMs + since, ranMs];
    const times = [];
    if (waited >= NOTABLE_WAIT_MS || ran === 0) times.push(`waited ${duration(waited)}`);
    if (ran > 0) times.push(`${running ? "running" : "ran"} ${duration(ran)}`);
    const began = clockTime(Date.now() - (performance.now() - this.#updatedAt) - elapsedMs);
    this.#times.textContent = this.#doubt ? `began ${began}` : times.join(" · ");
  }

  #draw(): void {
    if (this.state !== "missed") this.#doubt = this.state === "open" ? this.owner.doubtAbout(this.#call) : undefined;
    if (this.#doubt && this.#call.state === "running") this.output.markHole();
    const { look, label, verdict = "" } = statusOf(this.#call, this.#doubt, this.#device);
    this.root.dataset.look = look;
    this.#status.textContent = visibleLine(label, 80);
    this.#verdict.textContent = verdict;
    if (this.#stop) this.#stop.hidden = this.state !== "open" || this.#doubt === "offline";
    this.tick();
  }
}
