import type { Client, Listener, Prompt, Tool } from "../../../client/index.js";
import { button, element, fill } from "./element.js";
import { proseLine } from "./shown-text.js";

/** An answer that is confirmed sooner than this needs no notice. */
const NOTABLE_DELAY_MS = 1000;
const MAX_NOTICES = 10;

const topicOf = ({ kind, request }: Prompt): string =>
  proseLine(kind === "approval" ? request.summary : (request.questions[0]?.question ?? ""), 80);

/** Follows each answer to the server, and tells the person of one that is late or lost. */
export class Receipts {
  readonly root = element("div", { className: "receipts stack", role: "status" });
  /** The number of answers that the server is not known to have. */
  unconfirmed = 0;
  readonly #lost = new Map<HTMLElement, string>();

  /** `tools` are the listener's own. */
  constructor(
    private readonly client: Client,
    private readonly listener: Listener,
    private readonly tools: Tool[],
  ) {}

  async follow(prompt: Prompt): Promise<void> {
    const { client, listener } = this;
    const { id } = listener;
    const wasOffline = client.state !== "connected";
    const answer = `Your answer to “${topicOf(prompt)}”`;
    const notice = element("p", "caution", `${answer} is waiting for the connection. Keep this tab open.`);
    const timer = setTimeout(() => this.root.append(notice), wasOffline ? 0 : NOTABLE_DELAY_MS);
    this.unconfirmed++;
    for (const [earlier, callId] of this.#lost) if (callId === prompt.callId) this.#dismiss(earlier);
    // Once the reply is queued, a round trip behind it shows that the server has read it. Setting the same tools is
    // such a round trip, and needs no further permission.
    await new Promise((queued) => setTimeout(queued));
    const heard = await listener.setTools(this.tools).then(
      () => true,
      () => false,
    );
    clearTimeout(timer);
    if (listener.signal.aborted) return;
    this.unconfirmed--;
    // The id changes with a reconnection that is not a resume, which drops the replies that were not yet sent.
    if (heard && listener.id === id) return notice.remove();

    notice.className = "problem";
    const fate = wasOffline ? "did not arrive" : "may not have arrived";
    fill(notice, [
      element("span", "", `${answer} ${fate}. If the agent still waits for it, you are asked again.`),
      button("Dismiss", () => this.#dismiss(notice), "small"),
    ]);
    this.root.append(notice);
    this.#lost.set(notice, prompt.callId);
    for (const oldest of [...this.#lost.keys()].slice(0, -MAX_NOTICES)) this.#dismiss(oldest);
  }

  #dismiss(notice: HTMLElement): void {
    this.#lost.delete(notice);
    notice.remove();
  }
}
