import { askUserTool, type Client, connect, type Listener, type ListenOptions } from "../../../client/index.js";
import { approvalCard } from "./approval-card.js";
import { type Credentials, claimsOf } from "./credentials.js";
import { element, fill } from "./element.js";
import { peerList } from "./peers.js";
import { questionCard } from "./question-card.js";
import { Requests } from "./requests.js";
import { timeline } from "./timeline.js";
import { TryTool } from "./try-tool.js";

/** A conversation that this tab has joined, and all that is shown of it. */
export interface ConversationView {
  root: HTMLElement;
  credentials: Credentials;
  client: Client;
  listener: Listener;
  requests: Requests;
}

/** Joins a conversation, with as much of the console as the token permits. */
export async function openConversation(
  credentials: Credentials,
  requestsChanged: () => void,
): Promise<ConversationView> {
  const { can } = claimsOf(credentials.token);
  const requests = new Requests(requestsChanged);
  const watch = can.includes("watch");
  const client = await connect({ url: new URL(".", location.href).href, token: credentials.token });
  const options = { name: credentials.name, watch, ...(can.includes("answer") && answering(requests)) };
  const listener = await client.listen(credentials.conversation, options).catch((error) => {
    void client.close();
    throw error;
  });

  const side = element("aside", "side");
  if (watch) side.append(peersPanel(listener));
  if (can.includes("dispatch")) {
    const tryTool = new TryTool(credentials);
    void tryTool.refresh();
    listener.on("peers", () => tryTool.refresh());
    side.append(panel(element("h2", "", "Try a tool"), tryTool.root));
  }
  const calls = watch
    ? timeline(listener)
    : element("p", "timeline empty", "This token lacks the “watch” permission, so calls and listeners are not shown.");
  return { root: element("div", "conversation", requests.root, side, calls), credentials, client, listener, requests };
}

function answering(requests: Requests): ListenOptions {
  return {
    tools: [askUserTool((request, { signal }) => requests.ask((reply) => questionCard(request, reply), signal))],
    approve: (request, { signal }) => requests.ask((answer) => approvalCard(request, answer), signal),
  };
}

function peersPanel(listener: Listener): HTMLElement {
  const count = element("span", "count");
  const list = element("div");
  const draw = (): void => {
    count.textContent = String(listener.peers.length);
    fill(list, [peerList(listener.peers, listener.id)]);
  };
  draw();
  listener.on("peers", draw);
  return panel(element("h2", "", "Listeners ", count), list);
}

/** A side panel. On a narrow screen it comes before the calls, so it starts folded. */
function panel(heading: HTMLElement, body: HTMLElement): HTMLElement {
  const open = matchMedia("(min-width: 60rem)").matches;
  return element("details", { className: "card panel", open }, element("summary", "", heading), body);
}
