import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { SECRET } from "../support/serve.js";
import { startCli } from "./start-cli.js";

const token = (...args: string[]) => startCli(["token", ...args], { env: { TOOLFERRY_SECRET: SECRET } }).ended;

test.each([
  ["--role device --subject ada", { sub: "ada", conversations: [], can: ["host", "answer", "watch", "send"] }],
  ["--role inviter", { conversations: "*", can: ["invite"] }],
  ["--role inviter --conversation c1", { conversations: ["c1"], can: ["invite"] }],
])("%s", async (flags, claims) => {
  expect(decodeJwt((await token(...flags.split(" "))).stdout.trim())).toMatchObject(claims);
});

test.each([
  ["--role agent", "required option '--conversation <id>'"],
  ["--role device", "needs --subject"],
  ["--role device --subject ada --conversation c1", "use --role client"],
])("%s is refused", async (flags, cause) => {
  expect(await token(...flags.split(" "))).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
});
