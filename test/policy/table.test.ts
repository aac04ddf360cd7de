import { expect, test } from "vitest";
import { probe, SELF_DESCRIBING } from "../support/approvals.js";
import { startPair } from "../support/pair.js";

const RULES = {
  none: {},
  allow: { allow: ["*"] },
  ask: { ask: ["*"] },
  deny: { deny: ["*"] },
  "allow+ask": { allow: ["*"], ask: ["*"] },
  "allow+deny": { allow: ["*"], deny: ["*"] },
  "ask+deny": { ask: ["*"], deny: ["*"] },
  unlisted: { allow: ["other"] },
  "unlisted+trust": { allow: ["other"], unmatched: "trust" },
};

const TABLE = `
  mode effect      none allow ask  deny allow+ask allow+deny ask+deny unlisted unlisted+trust
  plan read        run  run   ask  deny ask       deny       deny     deny     run
  plan write       deny deny  deny deny deny      deny       deny     deny     deny
  plan destructive deny deny  deny deny deny      deny       deny     deny     deny
  ask  read        run  run   ask  deny ask       deny       deny     deny     run
  ask  write       ask  run   ask  deny ask       deny       deny     deny     ask
  ask  destructive ask  run   ask  deny ask       deny       deny     deny     ask
  auto read        run  run   ask  deny ask       deny       deny     deny     run
  auto write       run  run   ask  deny ask       deny       deny     deny     run
  auto destructive ask  run   ask  deny ask       deny       deny     deny     ask
  full read        run  run   ask  deny ask       deny       deny     deny     run
  full write       run  run   ask  deny ask       deny       deny     deny     run
  full destructive run  run   ask  deny ask       deny       deny     deny     run`;

const [[, , ...columns], ...rows] = TABLE.trim()
  .split("\n")
  .map((line) => line.trim().split(/ +/));

async function start(effect: string) {
  const declared = probe("declared", { effect });
  const prepared = probe("prepared", SELF_DESCRIBING);
  const onServer = probe("on_server", SELF_DESCRIBING);
  let asked = 0;
  const pair = await startPair({
    tools: [declared.tool, prepared.tool],
    listen: { approve: () => ++asked > 0 },
    server: { tools: [onServer.tool] },
  });
  const observe = async (conversation, name: string, args: object) => {
    asked = 0;
    const outcome = await conversation.dispatch({ id: "1", name, args });
    const runs = [declared, prepared, onServer].flatMap((each) => each.runs.splice(0)).length;
    const seen = `${outcome.ok ? "ok" : `${outcome.error.code} ${outcome.error.ran}`}, asked ${asked}, ran ${runs}`;
    const words = { "ok, asked 0, ran 1": "run", "ok, asked 1, ran 1": "ask", "denied no, asked 0, ran 0": "deny" };
    return words[seen] ?? seen;
  };
  return { ...pair, observe };
}

test.each(rows)("in %s mode, a %s call under each rule", async (trust, effect, ...expected) => {
  const { server, conversation, observe } = await start(effect);
  const child = conversation.child();
  for (const [level, owner] of Object.entries({ server, conversation, child })) {
    for (const name of ["declared", "prepared", "on_server"]) {
      const seen: string[] = [];
      for (const column of columns) {
        owner.setPolicy({ trust, ...RULES[column] });
        seen.push(await observe(level === "child" ? child : conversation, name, { effect }));
      }
      expect(seen, `${name}, under the ${level}'s policy`).toEqual(expected);
    }
    owner.setPolicy(undefined);
  }
});

test.each([
  ["plan", "ask", "deny"],
  ["ask", "ask", "ask"],
  ["auto", "ask", "ask"],
  ["full", "run", "run"],
])("in %s mode a caution makes a read %s and a write %s", async (trust, read, write) => {
  const { server, conversation, observe } = await start("read");
  server.setPolicy({ trust } as any);
  expect(await observe(conversation, "prepared", { effect: "read", caution: "Careful." })).toBe(read);
  expect(await observe(conversation, "prepared", { effect: "write", caution: "Careful." })).toBe(write);
});
