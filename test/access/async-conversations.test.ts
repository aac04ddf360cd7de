import { expect, test } from "vitest";
import { openSqlite } from "../store/stores.js";
import { startServer } from "../support/pair.js";

test.each([
  ["memory", () => undefined],
  ["SQLite", () => openSqlite()],
])("in %s, the test of a conversation may be asynchronous, and is asked again for a new token", async (_, open) => {
  const authenticate = ({ token }) => ({
    subject: "ada",
    async conversations(id: string) {
      await new Promise(setImmediate);
      if (id === "broken") throw new Error("The database is down.");
      return token.split(",").includes(id);
    },
  });
  const { join } = await startServer({ authenticate, store: open() });
  const client = await join({ token: "a,b" });
  const [a, b] = await Promise.all([client.listen("a"), client.listen("b")]);
  for (const id of ["c", "broken"]) await expect(client.listen(id)).rejects.toMatchObject({ code: "forbidden" });
  await client.refreshToken("a");
  expect([a.signal.aborted, b.signal.aborted]).toEqual([false, true]);
});
