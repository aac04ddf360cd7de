import { describe, expect, test } from "vitest";
import { noBubblewrap } from "../os/sandbox/start-sandbox.js";
import { denial, FOR_CONVERSATION, probe } from "../support/approvals.js";
import { startPair } from "../support/pair.js";
import { all, startRules } from "./start-rules.js";

const bash = (command: string | string[], more = {}) => ({ tool: "bash", command, ...more });

const PUSHES = [
  "git push",
  "ls && git push origin main",
  "echo $(git push)",
  "g'it' \"push\"",
  "./bin/git push",
  "GIT push",
  "git -C . --no-pager push",
  "git -c alias.p=push p",
  "CI=1 timeout 5 nice env A=1 git push",
  "env -S 'git push'",
  "bash -c 'cd . && git push'",
  "eval 'git push'",
  "sudo -u me git push",
  "echo push | xargs git",
  "find . -maxdepth 0 -exec git push ';'",
  "echo 'git push' | bash",
  "verb=push; git $verb",
  "$(cat program) push",
  "f() { git push; }; f",
  "awk 'BEGIN { system(\"git push\") }'",
  "git push; echo 'unfinished",
  "rm -fr build",
  "rm build -r -f",
  "npx vitest run",
];
const OTHERS = ["git status", "git commit -m push", "echo git push", "git pushed", "rm -f none", "sudo ls"];

describe.each(["client", "server"])("on the %s", (side) => {
  const start = (trust: string, rules: object, more = {}) =>
    startRules({
      ...(side === "client" ? { trust, rules } : { policy: { trust, unmatched: "trust", ...rules } }),
      ...more,
    });

  test("a deny rule holds in full, through wrappers and spellings", async () => {
    const { fates, call } = await start("full", { deny: [bash(["git push", "rm -rf", "vitest"], { reason: "No." })] });
    expect(await fates([...PUSHES, ...OTHERS])).toEqual({ ...all(PUSHES, "rule"), ...all(OTHERS, "ran") });
    expect(await call("bash", { command: "git push" })).toMatchObject(denial("rule", 'No. It would run "git push".'));
    expect(await call("bash", { command: "git $1" })).toMatchObject(denial("rule", "in plain words"));
  });

  test.each([
    ["./deploy.sh", ["bash deploy.sh", "sh -e ./deploy.sh", ". ./deploy.sh"], ["bash other.sh", "cat deploy.sh"]],
    ["bash deploy.sh", ["bash ./deploy.sh", "./deploy.sh"], ["bash other.sh deploy.sh"]],
    ["touch data", ["touch ./data", "touch data/"], ["touch ../data/x", "touch database"]],
    ["echo --env prod", ["echo --env=prod", "echo app --env prod"], ["echo --env=test", "echo --env test"]],
  ])("a deny rule on %s holds for other ways to write it", async (command, denied, others) => {
    const { fates } = await start("full", { deny: [bash(command)] });
    expect(await fates([...denied, ...others])).toEqual({ ...all(denied, "rule"), ...all(others, "ran") });
  });

  test("a deny rule on bash holds for what is typed into a shell, piece by piece too", async () => {
    const { call, fate } = await start("full", { deny: [bash("git push")] });
    const { task_id } = (await call("bash", { command: "bash", background: true })).output;
    const type = (text: string) => fate("task_input", { task_id, text });
    expect([await type("git push\n"), await type("(git push\n)\necho '")]).toEqual(["rule", "rule"]);
    expect([await type("git status\ngit pu"), await type("sh\n")]).toEqual(["ran", "rule"]);
  });

  test("a rule on bash that has no command holds for typing too, and its test gets the whole line", async () => {
    const when = ({ command }) => command.includes("git push");
    const { call, fate, person } = await start("full", { deny: [{ tool: "bash", when }], ask: ["bash"] });
    person.answer = true;
    const { task_id } = (await call("bash", { command: "bash", background: true })).output;
    const type = (text: string) => fate("task_input", { task_id, text });
    expect([await type("git push\n"), await type("git pu"), await type("sh\n")]).toEqual(["rule", "asked", "rule"]);
  });

  test("typing is not held up by a test on bash that it passes, nor let through by one that asks", async () => {
    const { call, fate } = await start("full", {
      ask: [{ tool: "bash", when: ({ command }) => /push/.test(command) }],
    });
    const { task_id } = (await call("bash", { command: "cat", background: true })).output;
    const type = (text: string) => fate("task_input", { task_id, text });
    expect([await type("y\n"), await type("pu"), await type("sh\n")]).toEqual(["ran", "ran", "asked"]);
  });

  test("a line is allowed only if every part is a reader, allowed or granted", async () => {
    const { fates, person } = await start("ask", { allow: [bash(["npm test", "npx tsc", "rm"])] });
    const allowed = ["npm test -- a", "CI=1 timeout 9 npm test | tail -1", "npx tsc -w", "rm -f none; npm test"];
    const asked = [
      "npm testing",
      "./bin/npm test",
      "npm test && npm run lint",
      "npm test $(npm run lint)",
      "npm test > out",
      "npm test; cat /etc/hostname",
      "NODE_OPTIONS=--inspect npm test",
      "npm() { ls; }; npm test",
      "sudo npm test",
    ];
    expect(await fates([...allowed, ...asked])).toEqual({ ...all(allowed, "ran"), ...all(asked, "asked") });
    person.answer = FOR_CONVERSATION;
    const lines = ["npm test && npm run lint", "npm run lint && rm -f none"];
    expect(Object.values(await fates(lines))).toEqual(["asked", "ran"]);
    expect(person.asked.at(-1).covers).toBe('calls of "bash" (runs npm run lint) that are not destructive');
  });

  test("an allowed deletion does not hide that a redirect replaces a file", async () => {
    const { fate } = await start("auto", { allow: [bash("rm")] }, { files: { notes: "kept" } });
    expect(await fate("bash", { command: "rm -f none; echo > notes" })).toBe("asked");
  });

  test("an ask rule asks in full, beats an allow rule, and lets an approved command run", async () => {
    const { fates, person, call } = await start("full", {
      ask: [bash("git push", { reason: "Shared." })],
      allow: [bash("git")],
    });
    expect(Object.values(await fates(["git log", "git -C . push"]))).toEqual(["ran", "asked"]);
    person.answer = true;
    expect(await call("bash", { command: "git push" })).toMatchObject({ ok: true });
    expect(person.asked.at(-1).reason).toBe("Shared.");
  });

  test("an allow rule does not loosen plan, and a person's edit does not get past a deny rule", async () => {
    const plan = await start("plan", { allow: [bash("npm test")] });
    expect(await plan.fate("bash", { command: "npm test" })).toBe("trust_mode");
    const { person, call } = await start("ask", { deny: [bash("git push")] });
    person.answer = { decision: "allow", args: { command: "git push" } };
    expect(await call("bash", { command: "npm test" })).toMatchObject(denial("rule"));
    person.answer = { decision: "allow", args: { command: "npm run lint" } };
    expect(await call("bash", { command: "npm test" })).toMatchObject({ ok: true });
  });

  test.each(["", "git push*", "a && b", "CI=1 npm test", "echo 'a", []])(
    "the command %j is refused",
    async (command) => {
      await expect(start("ask", { deny: [bash(command)] })).rejects.toThrow(
        "deny[0].command must be the leading words",
      );
    },
  );
});

test("the server judges a command that a person edited on the executor's own prompt", async () => {
  const { person, call } = await startRules({ trust: "ask", policy: { deny: [bash("git push")] } });
  person.answer = { decision: "allow", args: { command: "git push" } };
  expect(await call("bash", { command: "npm test" })).toMatchObject(denial("rule"));
  person.answer = { decision: "allow", args: { command: "npm run lint" } };
  expect(await call("bash", { command: "npm test" })).toMatchObject({ ok: true });
});

test("a tool that does not say what it runs is denied by a rule on commands, and other tools are not", async () => {
  const policy = { deny: [{ tool: "*", command: "git push" }] };
  const { call } = await startPair({ tools: [probe("bash").tool, probe("other").tool], server: { policy } });
  expect(await call("bash", { command: "ls" })).toMatchObject(denial("rule", "does not say what it runs"));
  expect(await call("other")).toMatchObject({ ok: true });
});

describe.skipIf(noBubblewrap)("leaving the sandbox", () => {
  const outside = (command: string) => ({ command, unsandboxed: true });

  test("is decided by a rule of the client's that says so", async () => {
    const allow = [bash("npm test"), bash("npm install", { unsandboxed: true })];
    const deny = [bash("git", { unsandboxed: true })];
    const { fate } = await startRules({ sandbox: true, trust: "auto", rules: { allow, deny } });
    const fates: string[] = [];
    for (const command of ["npm install", "npm test", "npm install; ls", "git log"])
      fates.push(await fate("bash", outside(command)));
    expect(fates).toEqual(["ran", "asked", "asked", "rule"]);
    expect(await fate("bash", { command: "git log" })).toBe("ran");
  });

  test("is not decided by a rule of the server's", async () => {
    const { fate } = await startRules({ sandbox: true, policy: { trust: "auto", allow: ["bash"] } });
    expect(await fate("bash", outside("npm install"))).toBe("asked");
  });
});
