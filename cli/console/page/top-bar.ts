import { visibleLine } from "../../../base/visible-text.js";
import type { ConversationView } from "./conversation-view.js";
import { button, element, fill } from "./element.js";

const STATES = { connected: ["good", "Connected"], reconnecting: ["away", "Reconnecting…"], closed: ["", "Closed"] };

/** The bar that stays in sight: the conversation, what waits for the person, and the connection. */
export class TopBar {
  readonly root: HTMLElement;
  readonly #conversation: HTMLButtonElement;
  readonly #waiting: HTMLButtonElement;
  readonly #announcement = element("span", { className: "unseen", ariaLive: "polite" });
  readonly #state = element("span", { className: "connection", role: "status" });

  constructor(actions: { switchConversation(): void; showRequests(): void }) {
    this.#conversation = button("", actions.switchConversation, "switch");
    this.#waiting = button("", actions.showRequests, "waiting");
    const brand = element("h1", "", element("img", { src: "console.svg", alt: "" }), element("span", "", "toolferry"));
    this.root = element("header", "bar", brand, this.#conversation, this.#waiting, this.#announcement, this.#state);
    this.draw(undefined);
  }

  draw(view: ConversationView | undefined): void {
    const name = view && visibleLine(view.credentials.conversation, 64);
    const count = view?.requests.count ?? 0;
    document.title = `${count > 0 ? `(${count}) ` : ""}${name ? `${name} · ` : ""}toolferry console`;
    Object.assign(this.#conversation, { hidden: !view, textContent: name, ariaLabel: `${name}: switch conversation` });
    Object.assign(this.#waiting, { hidden: count === 0, textContent: `${count} waiting` });
    this.#announcement.textContent = count > 0 ? `${count} waiting for you` : "";
    const [look, label = ""] = view ? STATES[view.client.state] : [];
    if (label !== this.#state.textContent) fill(this.#state, [label && element("span", `dot ${look}`), label]);
  }

  focus(): void {
    this.#conversation.focus();
  }
}
