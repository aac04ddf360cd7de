import { type Client, connect, type Listener, promptStore } from "../../../client/index.js";
import { type Credentials, claimsOf } from "./credentials.js";
import { element, fill } from "./element.js";
import { Grants } from "./grants.js";
import { peerList } from "./peers.js";
import { Receipts } from "./receipts.js";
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
  receipts: Receipts;
}

/** Joins a conversation, with as much of the console as the token permits. */
export async function openConversation(
  credentials: Credentials,
  requestsChanged: () => void,
): Promise<ConversationView> {
  const { can } = claimsOf(credentials.token);
  const [watch, answers] = [can.includes("watch"), can.includes("answer")];
  const prompts = promptStore();
  const tools = answers ? [prompts.askUser] : [];
  const requests = new Requests(prompts, {
    changed: requestsChanged,
    answered: (prompt) => void receipts.follow(prompt),
  });
  const client = await connect({ url: new URL(".", location.href).href, token: credentials.token });
  const options = { name: credentials.name, watch, tools, approve: answers ? prompts.approve : undefined };
  const listener = await client.listen(credentials.conversation, options).catch((error) => {
    void client.close();
    throw error;
  });
  const receipts = new Receipts(client, listener, tools);

  const side = element("aside", "side");
  if (watch) side.append(peersPanel(listener), grantsPanel(new Grants(listener, answers)));
  if (can.includes("dispatch")) {
    const tryTool = new TryTool(credentials);
    void tryTool.refresh();
    listener.on("peers", () => tryTool.refresh());
    client.on("state", ({ state }) => state === "connected" && tryTool.reconnected());
    side.append(panel(element("h2", "", "Try a tool"), tryTool.root));
  }
  const calls = watch
    ? timeline(client, listener, answers)
    : element("p", "timeline empty", "This token lacks the “watch” permission, so calls and listeners are not shown.");
  const root = element("div", "conversation", requests.root, side, calls);
  return { root: element("div", "", root, receipts.root), credentials, client, listener, requests, receipts };
}

function grantsPanel(grants: Grants): HTMLElement {
  const root = panel(element("h2", "", "Standing grants ", grants.count), grants.root);
  // The application can revoke grants on the server without any event reaching a watcher.
  root.ontoggle = () => void grants.refresh();
  return root;
}

function peersPanel(listener: Listener): HTMLElement {
  const count = element("span", "count listeners");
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
