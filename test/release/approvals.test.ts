import { describe, expect, test } from "vitest";
import { denial, FOR_CONVERSATION, person } from "../support/approvals.js";
import { collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { inEachPairing, startMixed } from "./mixed.js";

const ASKS = { ask: ["save"] };

/** Whose rules want a person. With `onPhone`, the person is at a second client, and the host has no prompt. */
const ARRANGEMENTS = {
  "the server asks on the host": { policy: ASKS },
  "the server asks on another device": { policy: ASKS, onPhone: true },
  "the client asks": { host: { trust: "ask" } },
  "the client asks through the server": { host: { trust: "ask", acceptRemoteApprovals: true }, onPhone: true },
  "both ask, in one prompt": { policy: ASKS, host: { trust: "ask" } },
};

inEachPairing((pairing) => {
  describe.each(Object.entries<any>(ARRANGEMENTS))("%s", (_, { policy, host, onPhone }) => {
    async function startAsking(...answers: unknown[]) {
      const { client, join, ...mixed } = await startMixed(pairing, { policy });
      const [runs, someone] = [[] as string[], person(...answers)];
      const save = pairing.clientBuild.client.defineTool<{ path: string }>({
        name: "save",
        input: { type: "object" },
        prepare: ({ path }) => ({ summary: `Save ${path}`, preview: `+ ${path}`, digest: path }),
        run: ({ path }) => void runs.push(path),
      });
      await client.listen("c1", { tools: [save], approve: onPhone ? undefined : someone.approve, ...host });
      if (onPhone) await (await join("phone")).listen("c1", { approve: someone.approve });
      return { ...mixed, runs, someone, save: (path: string) => mixed.call("save", { path }) };
    }

    test("a yes, a no, an edit and a standing grant", async () => {
      const [no, edit] = [
        { decision: "deny", feedback: "Not b." },
        { decision: "allow", args: { path: "edited" } },
      ];
      const { save, runs, someone } = await startAsking(true, no, edit, FOR_CONVERSATION);
      expect((await save("a")).ok).toBe(true);
      expect(someone.asked).toMatchObject([
        { callId: "call_1", name: "save", args: { path: "a" }, effect: "write", summary: "Save a", preview: "+ a" },
      ]);
      expect(await save("b")).toMatchObject(denial("refused", "Not b."));
      expect((await save("c")).text).toContain('{"path":"edited"}');
      await save("d");
      await save("e");
      expect([runs, someone.asked.length]).toEqual([["a", "edited", "d", "e"], 4]);
    });

    test("cancelling closes the prompt, and nothing runs", async () => {
      const { save, runs, someone, conversation } = await startAsking();
      const states = collect(conversation, "callState");
      const outcome = save("a");
      const prompt = await someone.next();
      await until(() => expect(states.at(-1).state).toBe("waiting"));
      await conversation.cancel();
      expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "no" });
      await until(() => expect(prompt.signal.aborted).toBe(true));
      expect(runs).toEqual([]);
    });
  });
});
