// A click counts only if the person aimed it at that button.

/** Buttons are held for this long after they move, since a click then was aimed at what was there before. */
const SETTLE_MS = 400;

const settling = new WeakMap<Element, ReturnType<typeof setTimeout>>();

const buttonOf = ({ target }: Event): Element | null => (target instanceof Element ? target.closest("button") : null);

/** Makes every button ignore a double click's second half, a key that is held down, and any press while it is held. */
export function ignoreStrayPresses(): void {
  let pressedEarly: Element | null = null;
  const isStray = (event: MouseEvent): boolean => event.detail > 1 || buttonOf(event)?.ariaDisabled === "true";
  const onMouseDown = (event: MouseEvent): void => {
    pressedEarly = isStray(event) ? buttonOf(event) : null;
    // The press would otherwise focus the button, and Space would then press it.
    if (pressedEarly) event.preventDefault();
  };
  const onClick = (event: MouseEvent): void => {
    const button = buttonOf(event);
    if (!button || !(isStray(event) || (event.detail > 0 && button === pressedEarly))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.repeat && buttonOf(event) && [" ", "Enter"].includes(event.key)) event.preventDefault();
  };
  addEventListener("mousedown", onMouseDown, { capture: true });
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKeyDown, { capture: true });
}

/** Holds the buttons inside `area` for a moment. */
export function settle(area: Element): void {
  const hold = (held: boolean): void => {
    for (const button of area.querySelectorAll("button")) button.ariaDisabled = held ? "true" : null;
  };
  hold(true);
  clearTimeout(settling.get(area));
  settling.set(area, setTimeout(hold, SETTLE_MS, false));
}
