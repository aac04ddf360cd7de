import type { Prompt, PromptStore } from "../../../client/index.js";
import { settle } from "./aim.js";
import { approvalCard } from "./approval-card.js";
import { element } from "./element.js";
import { questionCard } from "./question-card.js";

/** This many closed cards are kept with what was typed in them, in case the same is asked again after an outage. */
const MAX_CLOSED = 10;

interface Card {
  root: HTMLElement;
  prompt: Prompt;
}

const contentOf = ({ kind, callId, request }: Prompt): string => JSON.stringify([kind, callId, request]);

/** The questions and approvals that wait for this person, oldest first. */
export class Requests {
  readonly root = element("section", { className: "requests", ariaLabel: "Waiting for you" });
  readonly #open = new Map<Prompt, Card>();
  #closed: Card[] = [];

  constructor(
    private readonly prompts: PromptStore,
    private readonly events: { changed(): void; answered(prompt: Prompt): void },
  ) {
    prompts.subscribe(() => this.#draw());
  }

  get count(): number {
    return this.#open.size;
  }

  /** Focuses the first card and not one of its buttons, so that no stray key answers it. */
  focus(options?: FocusOptions): void {
    const first = this.root.firstElementChild;
    if (first instanceof HTMLElement) first.focus(options);
  }

  #draw(): void {
    const prompts = this.prompts.getSnapshot();
    for (const [prompt, card] of this.#open) {
      if (prompts.includes(prompt)) continue;
      this.#open.delete(prompt);
      card.root.remove();
      this.#closed = [...this.#closed, card].slice(-MAX_CLOSED);
    }
    for (const prompt of prompts) {
      if (this.#open.has(prompt)) continue;
      const card = this.#restored(prompt) ?? this.#newCard(prompt);
      this.#open.set(prompt, card);
      this.root.append(card.root);
    }
    settle(this.root);
    if (document.activeElement === document.body) this.focus({ preventScroll: true });
    this.events.changed();
  }

  #restored(prompt: Prompt): Card | undefined {
    const isSame = (other: Prompt) => other.callId === prompt.callId && contentOf(other) === contentOf(prompt);
    const card = this.#closed.find((each) => isSame(each.prompt));
    this.#closed = this.#closed.filter((each) => each !== card);
    return card && Object.assign(card, { prompt });
  }

  #newCard(first: Prompt): Card {
    const answer = (reply: unknown): void => {
      const { prompt } = card;
      // A card is only ever restored for a prompt of its own kind, so the reply fits.
      if (prompt.answer(reply as never)) this.events.answered(prompt);
    };
    const root = first.kind === "approval" ? approvalCard(first.request, answer) : questionCard(first.request, answer);
    root.tabIndex = -1;
    const card = { root, prompt: first };
    return card;
  }
}
