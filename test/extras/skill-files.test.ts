import { generateKeyPairSync } from "node:crypto";
import { signSkill, skills, toolSearch } from "toolferry/extras";
import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { directoryWith, startAgent } from "./agent.js";

const TEXT =
  "---\n# Ours\nname: pdf\ndescription: Fill in forms.\ntools: [fill]\n---\nBe neat, café.\n\n---\nSign it.\n";
const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const stranger = generateKeyPairSync("ed25519");
const SIGNED = signSkill(TEXT, privateKey);
const read = (file: string | Buffer, options?: object) => skills(directoryWith({ "a/SKILL.md": file }), options);
const tools = ["fill", "shred"].map((name) => answering(name, name, { deferred: true }));
const start = (file: string | Buffer, options?: object) =>
  startAgent([read(file, { trustedKeys: [publicKey], ...options }), toolSearch()], tools);

test.for<[string, string | Buffer]>([
  ["as it was signed", SIGNED],
  ["with a byte-order mark", `\uFEFF${SIGNED}`],
  ["with CRLF", SIGNED.replaceAll("\n", "\r\n")],
  ["signed with both", signSkill(`\uFEFF${TEXT.replaceAll("\n", "\r\n")}`, privateKey)],
  ["in UTF-16", Buffer.from(`\uFEFF${SIGNED}`, "utf16le")],
  ["in big-endian UTF-16", Buffer.from(`\uFEFF${SIGNED}`, "utf16le").swap16()],
  ["with blank lines around it", `\n${SIGNED}\n\n`],
  ["with no last line end", SIGNED.trimEnd()],
  ["with its list in another style", SIGNED.replace("[fill]", "\n  - fill")],
  ["signed again", signSkill(signSkill(TEXT, stranger.privateKey), privateKey)],
])("a signed skill loads %s", async ([, file]) => {
  const { call } = await start(file);
  expect((await call("load_skill", { name: "pdf" })).output).toEqual({
    name: "pdf",
    instructions: "Be neat, café.\n\n---\nSign it.",
    tools: ["fill"],
  });
});

const wasClosed = signSkill(TEXT.replace("# Ours", "disable-model-invocation: true"), privateKey);

test.for([
  ["unsigned", "no signature", TEXT],
  ["untrusted", "a stranger's signature", signSkill(TEXT, stranger.privateKey)],
  ["altered", "other instructions", SIGNED.replace("neat", "rash")],
  ["altered", "another name", SIGNED.replace("name: pdf", "name: doc"), "doc"],
  ["altered", "another description", SIGNED.replace("in forms", "in cheques")],
  ["altered", "one more tool", SIGNED.replace("[fill]", "[fill, shred]")],
  ["altered", "its closing undone", wasClosed.replace("invocation: true", "invocation: false")],
  ["altered", "a cut signature", SIGNED.replace(/(signature: .*).\n/, "$1\n")],
])("it is %s with %s, and none of it reaches the model", async ([problem, , file, name = "pdf"]) => {
  const { call, conversation } = await start(file);
  const { error } = await call("load_skill", { name });
  expect(error).toMatchObject({ code: "denied", category: `skill_${problem}`, ran: "no" });
  expect((await call("tool_search", { query: "fill" })).output.tools).toEqual([]);
  expect(JSON.stringify(await conversation.tools())).not.toMatch(/fill/i);
  const all = read(file, { trustedKeys: [publicKey] });
  expect(all.list()).toMatchObject([{ name, problem }]);
  await expect(all.load(conversation, name)).rejects.toMatchObject({ code: `skill_${problem}` });
});

test("requireSignature chooses the skills that need one", () => {
  const root = directoryWith({ "a/SKILL.md": TEXT, "b/SKILL.md": TEXT.replace("pdf", "doc") });
  const all = skills(root, { trustedKeys: [publicKey], requireSignature: ["doc"] }).list();
  expect(all.map(({ problem }) => problem)).toEqual([undefined, "unsigned"]);
  expect(() => skills(root, { requireSignature: ["doc"] })).toThrow("requireSignature needs trustedKeys");
});

test("signing adds one line, and takes keys as PEM", () => {
  const signed = signSkill(TEXT, privateKey.export({ type: "pkcs8", format: "pem" }));
  expect(signed.replace(/signature: .*\n/, "")).toBe(TEXT);
  const trustedKeys = [publicKey.export({ type: "spki", format: "pem" })];
  expect(read(signed, { trustedKeys }).list()[0].problem).toBeUndefined();
  expect(() => signSkill(TEXT, publicKey)).toThrow("must be an Ed25519 private key");
  expect(() => read(TEXT, { trustedKeys: ["nonsense"] })).toThrow("trustedKeys[0] must be an Ed25519 public key");
});

test.for<[string | Buffer, RegExp]>([
  ["Just text.", /must begin with YAML front matter/],
  ["---\nname: pdf\n", /must begin with YAML front matter/],
  [TEXT.replace("Fill in", "Use when: in"), /not YAML.*line 4/],
  [TEXT.replace("name: pdf", ""), /needs a name/],
  [TEXT.replace("Fill in forms.", ""), /needs a description/],
  [TEXT.replace("[fill]", "fill_*"), /exact tool names/],
  [TEXT.replace("[fill]", "*fill"), /not YAML/],
  [TEXT.replace("tools:", "Tools:"), /"Tools" must be spelt "tools"/],
  [TEXT.replace("# Ours", "disable-model-invocation: ture"), /must be true or false/],
  [TEXT.replace("# Ours", "disable_model_invocation: true"), /must be spelt "disable-model-invocation"/],
  [Buffer.from(TEXT, "latin1"), /Save it as UTF-8/],
  [TEXT + "x".repeat(2 ** 20), /over the limit of 1 MiB/],
])("bad file %# is refused with its path and the cause", ([file, cause]) => {
  expect(() => read(file)).toThrow(cause);
  expect(() => read(file)).toThrow(/a.SKILL\.md/);
});

test("two skills cannot share a name", () => {
  expect(() => skills(directoryWith({ "a/SKILL.md": TEXT, "b/SKILL.md": TEXT }))).toThrow(/"pdf" is taken by/);
});
