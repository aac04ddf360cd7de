// Runs the programs of the guides to approvals and to unattended work, as they are written.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { madeUpHome, noBubblewrap } from "../os/sandbox/start-sandbox.js";
import { needs } from "../support/needs.js";
import { transpiled } from "../support/transpiled.js";
import { KEY, reader } from "../terminal/terminal.js";
import { manual } from "./pages.js";

const guide = (name: string) => manual.find(({ path }) => path === `docs/guides/${name}.md`);

/** Saves a guide's program as JavaScript, where the package's public names resolve. */
function save(name: string, file: string): string {
  const { code } = guide(name).blocks.find((block) => block.code.startsWith(`// ${file}`));
  const path = transpiled(`${name}-guide.ts`);
  writeFileSync(path, transformSync(code, { loader: "ts" }).code);
  return path;
}

function start(program: string, args: string[], cwd: string) {
  const child = spawn(program, args, { cwd, stdio: ["pipe", "pipe", "inherit"] });
  let printed = "";
  child.stdout.setEncoding("utf8").on("data", (data) => (printed += data));
  const ended = once(child, "close").then(([code]) => ({ code, printed }));
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  return { child, ended, ...reader(() => printed) };
}

// Other systems' `script` takes other flags.
const script = process.platform === "linux" ? needs("script") : undefined;

test.skipIf(!script)("the laptop writes its file once the phone has approved the diff", async () => {
  const { root } = madeUpHome();
  const command = `exec '${process.execPath}' '${save("approvals", "approve.mts")}'`;
  const { child, see, ended } = start(script, ["-qefc", command, "/dev/null"], root);
  await see("+Hello");
  await see("Deny with feedback");
  expect(existsSync(join(root, "note.txt"))).toBe(false);

  child.stdin.write(KEY.down + KEY.enter);
  const [, promised] = /prints\s`(.*?)`/.exec(guide("approvals").prose);
  expect(await ended).toEqual({ code: 0, printed: expect.stringContaining(promised) });
  expect(readFileSync(join(root, "note.txt"), "utf8")).toBe("Hello\n");
});

test.skipIf(noBubblewrap)(
  "the unattended program prints what its guide shows, and changes only the project",
  async () => {
    const { root } = madeUpHome();
    const { ended } = start(process.execPath, [save("unattended", "unattended.mts")], root);
    const shown = guide("unattended").blocks.find(({ language }) => language === "text");
    expect(await ended).toEqual({ code: 0, printed: shown.code });
    expect(readFileSync(join(root, "project/out.txt"), "utf8")).toBe("built\n");
    expect(existsSync(join(root, "outside.txt"))).toBe(false);
  },
);
