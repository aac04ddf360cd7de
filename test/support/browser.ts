import { once } from "node:events";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { chromium, firefox } from "playwright-core";
import { onTestFinished } from "vitest";
import { needs } from "./needs.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Undefined where there is none: `test.skipIf(!CHROMIUM)`. */
export const CHROMIUM = needs("chromium", "chromium-browser", "google-chrome");

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** A module, given by its path from the project's root, and all that it imports, as one minified script for a browser. */
export async function bundle(entry: string, define: Record<string, string> = {}): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    absWorkingDir: ROOT,
    bundle: true,
    minify: true,
    format: "esm",
    platform: "browser",
    define,
    write: false,
  });
  return outputFiles[0].text;
}

/**
 * Serves a page that runs `script` under a Content-Security-Policy, until the test ends. Resolves with its origin.
 * @param chunks more scripts, by their paths
 */
export async function servePage(script: string, policy: string, chunks: Record<string, string> = {}): Promise<string> {
  const scripts = { ...chunks, "/page.js": script };
  const server = createServer(({ url }, response) => {
    const html = '<!doctype html><title>Test</title><body><script type="module" src="/page.js"></script>';
    const [type, body] = url in scripts ? ["text/javascript", scripts[url]] : ["text/html", html];
    response.writeHead(200, { "content-type": `${type}; charset=utf-8`, "content-security-policy": policy }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** Headless Chromium, for the caller to close. */
export const launchBrowser = () => chromium.launch({ executablePath: CHROMIUM, args: QUIET });

/**
 * The ordinary Firefox that TEST_FIREFOX names, headless and driven over WebDriver BiDi, for the caller to close. ESR 153
 * lacks a command that Playwright 1.66 always sends, so run the console's Firefox tests with an older Playwright:
 *
 *     npm install --no-save playwright-core@1.63
 *     TEST_FIREFOX=/usr/bin/firefox-esr npx vitest run test/console -t Firefox
 */
export const launchFirefox = () => firefox.launch({ channel: "moz-firefox", executablePath: process.env.TEST_FIREFOX });
