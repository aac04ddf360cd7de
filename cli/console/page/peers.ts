import { visibleLine } from "../../../base/visible-text.js";
import type { Peer } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";
import { effectTag } from "./effect-tag.js";
import { element } from "./element.js";
import { counted } from "./shown-text.js";

const MAX_PEERS = 50;
const MAX_TOOLS = 100;
const EFFECTS = ["read", "write", "destructive"] as const;

/** A field of a listener's `info`, which is its own word and can be anything. */
function told({ info }: Peer, key: string): string | undefined {
  const value = isRecord(info) ? info[key] : undefined;
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** What a person would call a listener. A host's default name repeats its machine and folder, so it is shortened. */
export function peerName(peer: Peer): string {
  const [machine, root] = [told(peer, "machine")?.split(".")[0], told(peer, "root")];
  if (machine && (peer.name === undefined || peer.name === `${machine}:${root}`)) return machine;
  return peer.name ?? `${peer.subject}’s device`;
}

export const lendsTools = ({ tools }: Peer): boolean => tools.some(({ name }) => name !== "ask_user");

function factsOf(peer: Peer): [term: string, text: string][] {
  const [machine, system, root, branch, trust] = ["machine", "system", "root", "branch", "trust"].map((key) =>
    told(peer, key),
  );
  const isSandboxed = isRecord(peer.info) && peer.info.sandboxed === true;
  const facts = {
    machine: machine && (system ? `${machine} (${system})` : machine),
    folder: root,
    branch,
    trust,
    sandbox: isSandboxed ? "on" : root && "off",
  };
  return Object.entries(facts).flatMap(([term, text]) => (text ? [[term, text]] : []));
}

/** Who listens to the conversation, and what each lends. */
export function peerList(peers: Peer[], ownId: string): HTMLElement {
  const items = peers.slice(0, MAX_PEERS).map((peer) => peerItem(peer, peer.id === ownId));
  const more = peers.length - items.length;
  return element("ul", "peers", ...items, more > 0 && element("li", "quiet", `and ${more} more`));
}

function peerItem(peer: Peer, own: boolean): HTMLElement {
  const { subject, connected, tools } = peer;
  const shown = tools.slice(0, MAX_TOOLS);
  // Tools are grouped under their effect's name, so that colour is not all that tells effects apart.
  const groups = EFFECTS.map((effect) => {
    const tags = shown.filter((tool) => tool.effect === effect).map((tool) => effectTag(effect, tool.name));
    return tags.length > 0 && element("div", "", element("dt", "", effect), element("dd", "", ...tags));
  });
  const about = [visibleLine(subject, 64), own && "this tab", !connected && "away, may come back"].filter(Boolean);
  const facts = factsOf(peer).map(([term, text]) =>
    element("div", "", element("dt", "", term), element("dd", "", visibleLine(text, 300))),
  );
  return element(
    "li",
    "",
    element(
      "div",
      "peer",
      element("span", connected ? "dot good" : "dot away"),
      element("strong", "", visibleLine(peerName(peer), 64)),
      element("span", "quiet", about.join(" · ")),
    ),
    facts.length > 0 && element("dl", "tools machine", ...facts),
    tools.length > 0 && element("dl", "tools", ...groups),
    tools.length > shown.length && element("p", "quiet", `and ${counted(tools.length - shown.length, "more tool")}`),
  );
}
