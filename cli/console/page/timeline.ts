import type { Listener, WatchedCall } from "../../../client/index.js";
import { CallRow } from "./call-row.js";
import { element } from "./element.js";
import { counted } from "./shown-text.js";

const MAX_CALLS = 200;
const MAX_IMAGE_BYTES = 50_000_000;
const TICK_MS = 200;

/** The conversation's calls as they happen, newest first, until the listener closes. */
export function timeline(listener: Listener): HTMLElement {
  const rows = new Map<string, CallRow>();
  const list = element("ol", "calls");
  const empty = element(
    "div",
    "empty",
    element("strong", "", "No calls yet"),
    element("p", "", "Each call that an agent makes in this conversation appears here as it happens."),
  );
  const note = element("span", "quiet");

  const drop = (matches: (row: CallRow) => boolean): boolean => {
    for (const [key, row] of rows) {
      if (!matches(row)) continue;
      rows.delete(key);
      row.output.release();
      row.root.remove();
      note.textContent = `The latest ${counted(rows.size, "call")}. Older ones are not kept.`;
      return true;
    }
    return false;
  };
  const imageBytes = (): number => [...rows.values()].reduce((sum, { output }) => sum + output.imageBytes, 0);

  const show = (call: WatchedCall): void => {
    let row = rows.get(call.key);
    if (!row) {
      row = new CallRow(call);
      rows.set(call.key, row);
      list.prepend(row.root);
      empty.remove();
    }
    row.update(call);
    if (rows.size > MAX_CALLS && !drop(({ state }) => state === "finished" || state === "unknown")) drop(() => true);
    while (call.outcome && imageBytes() > MAX_IMAGE_BYTES) drop(({ output }) => output.imageBytes > 0);
  };

  const root = element(
    "section",
    { className: "timeline", ariaLabel: "Calls" },
    element("header", "", element("h2", "", "Calls"), note),
    empty,
    list,
  );
  for (const call of listener.calls) show(call);
  listener.on("call", show);
  listener.on("gap", ({ direction }) => {
    if (direction === "incoming") for (const row of rows.values()) row.markUnknown();
  });
  const timer = setInterval(() => {
    for (const row of rows.values()) if (row.state !== "finished") row.tick();
  }, TICK_MS);
  listener.on("close", () => {
    clearInterval(timer);
    for (const row of rows.values()) row.output.release();
  });
  return root;
}
