// Follows a page of the manual as its reader would: saves its files in a folder, and types its commands in terminals.
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { spawn } from "@lydell/node-pty";
import { expect, onTestFinished, vi } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { installPacked, linkInto, scratchFolder } from "../hosts/packed.js";
import { reservePort } from "../support/ports.js";
import { manual } from "./pages.js";

export const TUTORIAL = "tutorial.md";

const PATIENT = { timeout: 120_000, interval: 20 };
const TARBALL = `/path/to/toolferry-${manifest.version}.tgz`;
const INSTALL = /^npm install (.*)$/m;
/** The packages whose commands the manual runs with npx. */
const PROGRAMS = ["tsx", "esbuild"];
/** A terminal can lose its last output when its process exits, so the shell reports the exit code and stays. */
const REPORT_EXIT = 'echo "[exit $?]"; read';

export const blocksOf = (page: string) => manual.find(({ path }) => path === `docs/${page}`).blocks;

/** A terminal that runs `commands`, and stops at the first that fails. Its processes are killed when the test ends. */
function openTerminal(commands: string, cwd: string, env: object) {
  const shell = spawn("bash", ["-c", `(set -e\n${commands}\n); ${REPORT_EXIT}`], {
    cwd,
    cols: 200,
    rows: 50,
    // Offline, npx cannot fetch a program that the page forgot to install.
    env: { ...process.env, npm_config_offline: "true", no_proxy: "*", ...env },
  });
  let written = "";
  let open = true;
  shell.onData((data) => (written += data));
  const closed = new Promise((resolve) => shell.onExit(resolve)).then(() => (open = false));
  const screen = () => stripVTControlCharacters(written).replace(/ *\r/g, "");
  async function kill() {
    if (open) process.kill(-shell.pid, "SIGKILL");
    await closed;
  }
  onTestFinished(kill);

  /** Waits for `text`, and fails as soon as the commands have ended without it. */
  async function see(text: string) {
    await vi.waitUntil(() => screen().includes(text) || /\[exit \d+\]/.test(screen()), PATIENT).catch(() => {});
    expect(screen()).toContain(text);
  }
  return {
    screen,
    see,
    kill,
    succeeds: () => see("[exit 0]"),
    /** Answers the approval that is, or will be, on the screen. */
    async choose(answer: "Deny" | "Allow once") {
      await see("● Deny");
      if (answer !== "Deny") shell.write("\x1b[B");
      await see(`● ${answer}`);
      shell.write("\r");
    },
  };
}

/**
 * An empty folder in which to follow pages. Two things differ from what they say: port 8787, which may be taken, becomes
 * a free one, and `npm install` is served by the packed package and the checkout's own dependencies.
 */
export async function emptyProject(serversPort?: number) {
  const folder = scratchFolder();
  const port = serversPort ?? (await reservePort());
  const withPort = (code: string) => code.replaceAll("8787", String(port));

  async function install(names: string[]) {
    for (const name of names) {
      if (name === TARBALL) {
        await installPacked(folder);
        const program = join(folder, "node_modules/toolferry", manifest.bin.toolferry);
        chmodSync(program, 0o755);
        linkInto(folder, ".bin/toolferry", program);
      } else linkInto(folder, name.replace(/(?<=.)@.*/, ""));
      if (PROGRAMS.includes(name)) linkInto(folder, `.bin/${name}`);
    }
  }
  const type = (commands: string, env: object = {}) => openTerminal(commands, folder, env);

  return {
    folder,
    port,
    install,
    type,
    read: (name: string) => readFileSync(join(folder, name), "utf8"),
    /** Saves each of the page's blocks that names its file in its first line. */
    save(page: string) {
      for (const { code } of blocksOf(page)) {
        const [, name] = /^(?:\/\/|#) ([\w.-]+\.\w+)\n/.exec(code) ?? [];
        if (name) writeFileSync(join(folder, name), withPort(code));
      }
    },
    /** Types, in a new terminal, the page's first block of commands that has these words. */
    async run(page: string, words: string) {
      const { code } = blocksOf(page).find(({ language, code }) => language === "sh" && code.includes(words));
      await install(INSTALL.exec(code)?.[1].split(" ") ?? []);
      return type(withPort(code.replace(INSTALL, "")));
    },
  };
}

/** A folder after step 1 of the tutorial, where the guides begin, with the files of these pages. */
export async function projectFor(...pages: string[]) {
  const project = await emptyProject();
  // What the step's npm commands come to, without the time that npm takes to start.
  writeFileSync(join(project.folder, "package.json"), '{ "type": "module" }');
  await project.install([TARBALL, "tsx"]);
  await (await project.run(TUTORIAL, "mkdir project")).succeeds();
  for (const page of pages) project.save(page);
  return project;
}
