import { visibleLine } from "../../../base/visible-text.js";
import type { Peer } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";
import { effectTag } from "./effect-tag.js";
import { element } from "./element.js";
import { counted } from "./shown-text.js";

const MAX_PEERS = 50;
const MAX_TOOLS = 100;
const EFFECTS = ["read", "write", "destructive"] as const;

/** Who listens to the conversation, and what each lends. */
export function peerList(peers: Peer[], ownId: string): HTMLElement {
  const items = peers.slice(0, MAX_PEERS).map((peer) => peerItem(peer, peer.id === ownId));
  const more = peers.length - items.length;
  return element("ul", "peers", ...items, more > 0 && element("li", "quiet", `and ${more} more`));
}

function peerItem({ id, name, subject, connected, tools, info }: Peer, own: boolean): HTMLElement {
  const shown = tools.slice(0, MAX_TOOLS);
  // Tools are grouped under their effect's name, so that colour is not all that tells effects apart.
  const groups = EFFECTS.map((effect) => {
    const tags = shown.filter((tool) => tool.effect === effect).map((tool) => effectTag(effect, tool.name));
    return tags.length > 0 && element("div", "", element("dt", "", effect), element("dd", "", ...tags));
  });
  const sandboxed = isRecord(info) && info.sandboxed === true && "sandboxed";
  const about = [visibleLine(subject, 64), sandboxed, own && "this tab", !connected && "reconnecting"].filter(Boolean);
  return element(
    "li",
    "",
    element(
      "div",
      "peer",
      element("span", connected ? "dot good" : "dot away"),
      element("strong", "", visibleLine(name ?? id, 64)),
      element("span", "quiet", about.join(" · ")),
    ),
    tools.length > 0 && element("dl", "tools", ...groups),
    tools.length > shown.length && element("p", "quiet", `and ${counted(tools.length - shown.length, "more tool")}`),
  );
}
