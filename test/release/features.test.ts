// Wire behaviour that is newer than the release: a released peer ignores it, and using it fails with a clear message.
import { osTools } from "toolferry/os";
import { expect, onTestFinished, test } from "vitest";
import { FEATURES } from "../../protocol/frames.js";
import { RawClient } from "../support/raw-client.js";
import { type Pairing, RELEASED_SERVER, startMixed } from "./mixed.js";

const RELEASED_FEATURES = ["tickets", "chunks", "heartbeat", "resume", "approvals"];

/** Newer features that only save time, so that with a released peer everything works as it did. */
const OPTIMIZATIONS = ["provisional", "pieces", "deflate"];

interface NewFeature {
  /** Its name in `Hello.features`. */
  feature: string;
  /** `RELEASED_SERVER` if today's client starts the feature, `RELEASED_CLIENT` if today's server does. */
  against: Pairing;
  /** Uses the feature. It must reject, or resolve with a failed outcome. */
  use(mixed: Awaited<ReturnType<typeof startMixed>>): Promise<any>;
  /** What the error must say. */
  message: RegExp;
}

/**
 * Each feature added since the release needs an entry, such as:
 * `{ feature: "x", against: RELEASED_SERVER, use: ({ client }) => client.x(), message: /server is too old for x/ }`
 */
const NEW_FEATURES: NewFeature[] = [
  {
    feature: "supervise",
    against: RELEASED_SERVER,
    use: async ({ client }) => (await client.listen("c1")).stop(),
    message: /too old for stop/,
  },
  {
    feature: "patches",
    against: RELEASED_SERVER,
    async use({ client }) {
      const { refused } = await client.listen("c1", { tools: osTools({ root: import.meta.dirname }) });
      throw new Error(refused.map(({ name, reason }) => `${name}: ${reason}`).join("\n"));
    },
    message: /^move: The server is too old.*\npatch: The server is too old/,
  },
  {
    feature: "devices",
    against: RELEASED_SERVER,
    use: ({ client }) => client.standBy({ name: "laptop", join: () => ({}) }),
    message: /too old for standBy/,
  },
];

for (const { feature, against, use, message } of NEW_FEATURES) {
  test(`${feature} fails against a released peer, says so, and leaves the connection usable`, async () => {
    const mixed = await startMixed(against);
    const { error } = (await use(mixed).catch((error) => ({ error }))) ?? {};
    expect(error?.message).toMatch(message);
    await mixed.client.refreshToken(await mixed.tokenOf("laptop"));
  });
}

test("every released feature remains, and every newer one has an entry in NEW_FEATURES", () => {
  expect(new Set(FEATURES)).toEqual(
    new Set([...RELEASED_FEATURES, ...OPTIMIZATIONS, ...NEW_FEATURES.map(({ feature }) => feature)]),
  );
});

test("the released server agrees only to its own features, and ignores newer frames and fields", async () => {
  const { proxy, tokenOf } = await startMixed(RELEASED_SERVER);
  const hello = { token: await tokenOf("raw"), features: [...FEATURES, "newer"], newer: true };
  const raw = await RawClient.greet(proxy.url, hello);
  onTestFinished(() => raw.close());
  expect(new Set(raw.welcome.features)).toEqual(new Set(RELEASED_FEATURES));
  raw.send({ type: "Newer" });
  expect(await raw.sync()).toEqual([]);
});
