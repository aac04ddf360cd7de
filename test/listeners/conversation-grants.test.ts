import { expect, test } from "vitest";
import { onEachStore, type Site } from "../devices/start.js";
import { probe } from "../support/approvals.js";
import { until } from "../support/pair.js";

const listen = async (site: Site, subject: string, options: object, can?: string[]) =>
  (await site.join(subject, { conversations: "*", can })).listen("c1", options);

onEachStore((start) => {
  test("a watcher lists the host's grants and the server's, and takes each back", async () => {
    const site = await start({ policy: { trust: "ask" } });
    let asked = 0;
    const approve = () => ({ decision: "allow", scope: ++asked === 1 ? "conversation" : "once" });
    const host = await listen(site, "host", { name: "laptop", tools: [probe("save").tool], trust: "ask", approve });
    const watcher = await listen(site, "ada", { watch: true });
    await site.call("save");
    await site.call("save");
    expect(asked).toBe(1);
    await until(async () => expect(await watcher.conversationGrants()).toHaveLength(2));
    const grants = await watcher.conversationGrants();
    const covers = 'calls of "save" that are not destructive';
    expect(grants).toEqual([
      { id: expect.any(String), covers },
      { id: expect.any(String), covers, heldBy: { id: host.id, name: "laptop" } },
    ]);

    const viewer = await listen(site, "bo", { watch: true }, ["watch"]);
    await expect(viewer.revokeConversationGrant(grants[1].id)).rejects.toMatchObject({ code: "forbidden" });
    const blind = await listen(site, "cy", {}, ["answer"]);
    await expect(blind.conversationGrants()).rejects.toMatchObject({ code: "forbidden" });

    for (const { id } of grants) expect(await watcher.revokeConversationGrant(id)).toBe(true);
    expect([host.grants(), await watcher.conversationGrants()]).toEqual([[], []]);
    expect(await watcher.revokeConversationGrant(grants[1].id)).toBe(false);
    await site.call("save");
    expect(asked).toBe(2);
  });
});
