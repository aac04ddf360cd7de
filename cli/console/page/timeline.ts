import type { Client, Listener } from "../../../client/index.js";
import { CallList } from "./call-list.js";
import { button, element, problemLine } from "./element.js";
import { History } from "./history.js";
import { lendsTools, peerName } from "./peers.js";
import { problemText } from "./shown-text.js";

const TICK_MS = 200;

/** The conversation's calls, earlier ones and as they happen, newest first, until the listener closes. */
export function timeline(client: Client, listener: Listener, mayStop: boolean): HTMLElement {
  const problem = problemLine();
  const stop = (key?: string): void => {
    problem.textContent = "";
    const stopped = (): void => {
      if (key === undefined) list.mayHaveTasks = false;
      draw();
    };
    listener.stop(key).then(stopped, (error) => {
      problem.textContent = problemText(error);
    });
  };
  const peerOf = (id: string | undefined) => listener.peers.find((peer) => peer.id === id);
  const list = new CallList({
    stop: mayStop ? stop : undefined,
    nameOf({ id, name }) {
      const peer = peerOf(id);
      return peer ? peerName(peer) : (name ?? "a device that has left");
    },
    doubtAbout({ executor }) {
      if (client.state !== "connected") return "offline";
      return peerOf(executor?.id)?.connected === false ? "executor" : undefined;
    },
  });
  const stopAll = button("Stop all", () => stop(), "small danger");
  stopAll.title = "Stops every open call, and ends the background tasks";
  const empty = element(
    "div",
    { className: "empty", hidden: true },
    element("strong", "", "No calls yet"),
    element("p", "", "Each call that an agent makes in this conversation appears here as it happens."),
  );
  const advice = hostAdvice(listener.conversationId);
  empty.append(advice);

  let hasHistory = false;
  const draw = (): void => {
    const hasWork = listener.calls.length > 0 || (list.mayHaveTasks && listener.peers.some(lendsTools));
    stopAll.hidden = !mayStop || client.state !== "connected" || !hasWork;
    empty.hidden = !hasHistory || list.rows.size > 0;
    advice.hidden = listener.peers.some(lendsTools);
  };
  const reconsider = (): void => {
    for (const row of list.rows.values()) row.reconsider();
    draw();
  };
  const history = new History(listener, list, () => {
    hasHistory = true;
    draw();
  });

  for (const call of listener.calls) list.show(call);
  draw();
  void history.loadEarlier();
  listener.on("call", (call) => {
    list.show(call);
    draw();
  });
  listener.on("peers", reconsider);
  client.on("state", ({ state }) => {
    if (state === "connected") problem.textContent = "";
    reconsider();
  });
  listener.on("gap", ({ direction }) => direction === "incoming" && history.fillHole());
  const timer = setInterval(() => {
    for (const row of list.rows.values()) if (row.state === "open") row.tick();
  }, TICK_MS);
  listener.on("close", () => {
    clearInterval(timer);
    for (const row of list.rows.values()) row.output.release();
  });
  const heading = element("header", "", element("h2", "", "Calls"), stopAll);
  return element(
    "section",
    { className: "timeline", ariaLabel: "Calls" },
    heading,
    problem,
    empty,
    list.root,
    history.root,
  );
}

function hostAdvice(conversation: string): HTMLElement {
  // Any other name would need quoting, which differs from one shell to the next.
  const id = /^\w[\w.:-]*$/.test(conversation) ? conversation : "ID";
  const url = new URL(".", location.href).href.replace(/^http/, "ws").replace(/\/$/, "");
  // Each word is a box of its own, so that a line does not break inside a flag.
  const words = ["TOOLFERRY_TOKEN=…", "toolferry host", url, `--conversation ${id}`, "--root ."];
  return element(
    "div",
    "stack advice",
    element("p", "", "No device lends its tools. To lend a folder and a shell, run this in that folder:"),
    element("pre", "", ...words.flatMap((word) => [element("span", "", word), " "])),
    element(
      "p",
      "",
      element("code", "", "toolferry serve"),
      " printed a token, and ",
      element("code", "", "toolferry token"),
      " makes one.",
    ),
  );
}
