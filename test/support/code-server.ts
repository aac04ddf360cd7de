import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { launchBrowser } from "./browser.js";
import { needs } from "./needs.js";

/** Undefined where there is none: `test.skipIf(!CODE_SERVER)`. */
export const CODE_SERVER = needs("code-server");

const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.tips.enabled": false,
  "chat.disableAIFeatures": true,
  "files.autoSave": "off",
  "editor.minimap.enabled": false,
  "editor.autoClosingBrackets": "never",
  "editor.quickSuggestions": { other: "off" },
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "json.schemaDownload.enable": false,
};

/** A real VS Code with one extension and one folder, in Chromium, until the test ends. `home` holds all that it stores. */
export async function openVsCode({ home, vsix, folder }) {
  mkdirSync(join(home, "data/User"), { recursive: true });
  writeFileSync(join(home, "data/User/settings.json"), JSON.stringify(SETTINGS));
  const places = ["--user-data-dir", join(home, "data"), "--extensions-dir", join(home, "extensions")];
  // conda-forge's code-server runs on the `node` that is installed beside it.
  const env = { PATH: `${dirname(CODE_SERVER)}:${process.env.PATH}`, HOME: home, EXTENSIONS_GALLERY: "{}" };
  const [code] = await once(spawn(CODE_SERVER, [...places, "--install-extension", vsix], { env }), "exit");
  if (code !== 0) throw new Error(`Installing the extension ended with ${code}.`);

  const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
  const flags = [...places, ...quiet, "--auth", "none", "--bind-addr", "127.0.0.1:0"];
  const editor = spawn(CODE_SERVER, flags, { env, detached: true, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(editor, "exit");
  const browser = await launchBrowser();
  onTestFinished(async () => {
    await browser.close();
    process.kill(-editor.pid, "SIGKILL");
    await exited;
  });
  const origin = await new Promise((resolve, reject) => {
    createInterface(editor.stdout).on("line", (line) => {
      const [url] = line.match(/http:\/\/127\.0\.0\.1:\d+/) ?? [];
      if (url) resolve(url);
    });
    exited.then(() => reject(new Error("code-server ended before it listened.")));
  });

  const page = await browser.newPage({ viewport: { width: 1180, height: 520 } });
  page.setDefaultTimeout(120_000);
  await page.route(/^https?:\/\/(?!127\.0\.0\.1)/, (route) => route.abort());
  await page.goto(`${origin}/?folder=${encodeURIComponent(folder)}`);

  const picker = page.locator(".quick-input-widget");
  const choose = (text: string) => picker.locator(".monaco-list-row", { hasText: text }).first().click();
  return {
    page,
    picker,
    choose,
    status: (text: string) => page.locator(".statusbar-item", { hasText: text }).waitFor(),
    /** Runs a command from the palette. */
    async command(title: string) {
      await page.keyboard.press("F1");
      await picker.locator("input[type=text]").fill(`>${title}`);
      await choose(title);
    },
    /** Answers the input box that has this placeholder. */
    async type(placeholder: string, text: string) {
      await picker.getByPlaceholder(placeholder).fill(text);
      await page.keyboard.press("Enter");
    },
  };
}
