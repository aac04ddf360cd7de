import { visibleLine } from "../../../base/visible-text.js";
import type { ConversationGrant, Listener } from "../../../client/index.js";
import { settle } from "./aim.js";
import { button, element, fill, problemLine } from "./element.js";
import { peerName } from "./peers.js";
import { problemText } from "./shown-text.js";

/** What has been allowed for the whole conversation, with a way to take each back. */
export class Grants {
  readonly count = element("span", "count");
  readonly #list = element("ul", "grants");
  readonly #problem = problemLine();
  readonly root = element("div", "stack", this.#list, this.#problem);
  #drawn = "";
  #reading = false;
  #stale = false;
  #unreadable = false;

  constructor(
    private readonly listener: Listener,
    private readonly mayRevoke: boolean,
  ) {
    const approved = new Set<string>();
    listener.on("call", ({ key, approvedBy, state }) => {
      const isNews = approvedBy !== undefined && !approved.has(key);
      if (isNews) approved.add(key);
      if (state === "finished") approved.delete(key);
      if (isNews || (approvedBy && state === "finished")) void this.refresh();
    });
    listener.on("peers", () => {
      this.#problem.textContent = "";
      void this.refresh();
    });
    void this.refresh();
  }

  /** Reads the grants again. Only one read is under way at a time. */
  async refresh(): Promise<void> {
    this.#stale = true;
    if (this.#reading) return;
    this.#reading = true;
    while (this.#stale) {
      this.#stale = false;
      try {
        this.#draw(await this.listener.conversationGrants());
        if (this.#unreadable) this.#problem.textContent = "";
        this.#unreadable = false;
      } catch (error) {
        this.#unreadable = true;
        this.#problem.textContent = `The grants could not be read. ${problemText(error)}`;
      }
    }
    this.#reading = false;
  }

  #draw(grants: ConversationGrant[]): void {
    const drawn = JSON.stringify(grants);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    // One answer can make a grant on the host and another on the server, which the person thinks of as one.
    const groups = new Map<string, ConversationGrant[]>();
    for (const grant of grants) groups.set(grant.covers, [...(groups.get(grant.covers) ?? []), grant]);
    const items = [...groups].map(([covers, group]) => this.#item(covers, group));
    this.count.textContent = String(items.length);
    fill(
      this.#list,
      items.length > 0 ? items : [element("li", "quiet", "Nothing is allowed for the whole conversation.")],
    );
    settle(this.#list);
  }

  #item(covers: string, group: ConversationGrant[]): HTMLElement {
    const holders = group.map(({ heldBy }) => {
      const peer = this.listener.peers.find(({ id }) => id === heldBy?.id);
      return heldBy ? (peer ? peerName(peer) : (heldBy.name ?? "a device")) : "the server";
    });
    const kept = `${group.length > new Set(holders).size ? `${group.length} grants, kept` : "Kept"} on ${[...new Set(holders)].join(" and ")}`;
    return element(
      "li",
      "grant",
      element(
        "div",
        "",
        element("p", "covers", visibleLine(covers, 300)),
        element("p", "quiet", visibleLine(kept, 200)),
      ),
      this.mayRevoke && button("Take back", () => void this.#revoke(group), "small"),
    );
  }

  async #revoke(group: ConversationGrant[]): Promise<void> {
    this.#problem.textContent = "";
    let problem = "";
    for (const { id } of group) {
      await this.listener.revokeConversationGrant(id).catch((error) => {
        problem = problemText(error);
      });
    }
    await this.refresh();
    if (problem) this.#problem.textContent = problem;
  }
}
