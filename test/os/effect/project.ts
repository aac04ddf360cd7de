import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { Roots } from "../../../client/os/files/roots.js";
import { commandEffect } from "../../../client/os/shell/analyser/index.js";

/** A small project beside a home folder, and a way to classify commands in it. Nothing is ever run. Its files are empty, but for `contents`. */
export function makeProject(contents: Record<string, string> = {}) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-effect-")));
  afterAll(() => rmSync(base, { recursive: true }));
  const files = "f g notes.txt .env src/a.ts src/b.ts src/deep/c.ts odd/-o odd/x links/plain";
  for (const file of [...files.split(" ").map((name) => `root/${name}`), "home/private-name", "extra/e"]) {
    mkdirSync(dirname(join(base, file)), { recursive: true });
    writeFileSync(join(base, file), "");
  }
  const root = join(base, "root");
  for (const [file, text] of Object.entries(contents)) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  symlinkSync(join(base, "home"), join(root, "links/out"));
  symlinkSync("../.env", join(root, "links/settings"));
  symlinkSync("../src/deep", join(root, "links/deep"));
  const roots = new Roots(root, [join(base, "extra")]);
  const inherited = { HOME: join(base, "home"), PATH: "/usr/bin", http_proxy: "" };
  const classify = (command: string, env?: Record<string, string>) =>
    commandEffect(
      { command: command.replaceAll("BASE", base), env },
      { cwd: root, env: { ...inherited, ...env }, roots },
    ).then(({ effect, caution, kind }) => ({ effect, ...(caution && { caution }), ...(kind && { kind }) }));
  return { classify };
}

/** One command a line. `⏎` is a line break, `§` a dollar sign before a brace, and `´` a backtick. */
export function commands({ raw }: TemplateStringsArray): string[] {
  const lines = raw.join("").trim().split("\n");
  return lines.map((line) => line.trim().replaceAll("⏎", "\n").replaceAll("§", "$").replaceAll("´", "`"));
}
