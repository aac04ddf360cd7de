import { element } from "./element.js";

/** Buttons are disabled for this long after the cards move, since a click then was aimed at another card. */
const SETTLE_MS = 400;

/** The questions and approvals that wait for this person, oldest first. */
export class Requests {
  readonly root = element("section", { className: "requests", ariaLabel: "Waiting for you" });
  #settling: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly changed: () => void) {
    const guard = (event: Event): void => {
      if (!(event.target instanceof Element) || !event.target.closest('[aria-disabled="true"]')) return;
      event.preventDefault();
      event.stopPropagation();
    };
    this.root.addEventListener("click", guard, { capture: true });
  }

  get count(): number {
    return this.root.childElementCount;
  }

  /** Shows a card until the person answers it or `signal` fires. */
  ask<Answer>(draw: (answer: (answer: Answer) => void) => HTMLElement, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const close = (): void => {
        signal.removeEventListener("abort", withdraw);
        card.remove();
        this.#moved();
      };
      const withdraw = (): void => {
        close();
        reject(signal.reason);
      };
      const card = draw((answer) => {
        close();
        resolve(answer);
      });
      card.tabIndex = -1;
      signal.addEventListener("abort", withdraw);
      this.root.append(card);
      this.#moved();
    });
  }

  /** Focuses the first card and not one of its buttons, so that no stray key answers it. */
  focus(options?: FocusOptions): void {
    const first = this.root.firstElementChild;
    if (first instanceof HTMLElement) first.focus(options);
  }

  #moved(): void {
    const hold = (held: boolean): void => {
      for (const each of this.root.querySelectorAll("button")) each.ariaDisabled = held ? "true" : null;
    };
    hold(true);
    clearTimeout(this.#settling);
    this.#settling = setTimeout(hold, SETTLE_MS, false);
    if (document.activeElement === document.body) this.focus({ preventScroll: true });
    this.changed();
  }
}
