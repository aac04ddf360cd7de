import { expect, test } from "vitest";
import { startServer, until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";
import { examples } from "./page.js";

/** Fields whose values the server makes up. An example's value stands for the real one from its first use on. */
const MADE_UP = ["clientId", "secret", "ticket", "key"];

const greeting = examples[0].lines.slice(0, 4);

test.each(examples)("a real server plays its part in the example under $heading", async ({ lines }) => {
  const resumes = lines[0].includes('"resume"');
  const { server, url, conversation, own } = await startServer(resumes ? { resumeWindowMs: 30_000 } : {});
  let client = own(await RawClient.open(url));
  const outcomes: Promise<unknown>[] = [];
  const received: unknown[] = [];
  conversation.on("message", ({ data }) => received.push(data));

  const real = new Map<string, string>();
  const inRealTerms = (text: string) => [...real].reduce((all, [shown, value]) => all.replaceAll(shown, value), text);
  const learn = (shown: any, actual: any) => {
    for (const [key, value] of Object.entries<any>(shown)) {
      if (typeof value === "object") learn(value, actual?.[key]);
      else if (MADE_UP.includes(key)) {
        // Only a ticket's series is made up. Its number is as shown.
        const [from, to] = [value, String(actual?.[key])].map((text) => text.split(".")[0]);
        if (!real.has(from)) real.set(from, to);
      }
    }
  };

  const steps: Record<string, (text: string) => unknown> = {
    "→ ": (text) => client.socket.send(inRealTerms(text)),
    "← ": async (text) => {
      await until(() => expect(client.inbox, text).not.toEqual([]));
      const frame = client.inbox.shift();
      learn(JSON.parse(text), frame);
      expect(frame).toMatchObject(
        JSON.parse(inRealTerms(text), (_, value) => (value === "…" ? expect.any(String) : value)),
      );
    },
    "# The application dispatches ": (text) => void outcomes.push(conversation.dispatch(JSON.parse(text))),
    "# The application sets the policy ": (text) => conversation.setPolicy(JSON.parse(text)),
    "# The application sends ": (text) => conversation.send(JSON.parse(text)),
    "# The application receives ": (text) => until(() => expect(received).toEqual([JSON.parse(text)])),
    "# The application cancels": () => conversation.cancel(),
    "# The outcome is ": async (text) => expect(await outcomes.shift()).toMatchObject(JSON.parse(text)),
    "# The socket closes with ": async (text) => expect((await client.closed).code).toBe(Number(text)),
    "# The socket drops, and the client opens another": async () => {
      await client.close();
      await until(() => expect(server.stats().connections).toBe(0));
      client = own(await RawClient.open(url));
    },
  };
  for (const line of lines[0].includes('"type":"Hello"') ? lines : [...greeting, ...lines]) {
    const start = Object.keys(steps).find((each) => line.startsWith(each));
    if (!start) throw new Error(`No step is known for: ${line}`);
    await steps[start](line.slice(start.length));
  }
  expect(client.inbox).toEqual([]);
});
