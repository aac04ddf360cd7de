import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blocksOf, emptyProject, projectFor } from "../docs/follow.js";
import { CHROMIUM } from "../support/browser.js";
import { CODE_SERVER, openVsCode } from "../support/code-server.js";
import { needs } from "../support/needs.js";
import { ROOT } from "../support/run-example.js";
import { linkInto } from "./packed.js";

const GUIDE = "guides/vscode-extension.md";
const DESKTOP = "guides/desktop-app.md";
const VSCE = needs(join(ROOT, "examples/vscode/node_modules/.bin/vsce"));

test.skipIf(!CODE_SERVER || !CHROMIUM || !VSCE)(
  "the guide's extension writes a file",
  { timeout: 900_000 },
  async () => {
    const backend = await projectFor(DESKTOP);
    const server = await backend.run(DESKTOP, "server.ts");
    await server.see("Notify ada");

    const extension = await emptyProject(backend.port);
    writeFileSync(
      join(extension.folder, "package.json"),
      blocksOf(GUIDE).find(({ language }) => language === "json").code,
    );
    extension.save(GUIDE);
    linkInto(extension.folder, ".bin/vsce", VSCE);
    await (await extension.run(GUIDE, "vsce package")).succeeds();

    const { page, type } = await openVsCode({
      home: join(extension.folder, "home"),
      vsix: join(extension.folder, "my-agent.vsix"),
      folder: join(backend.folder, "project"),
    });
    await page.locator(".statusbar-item", { hasText: "My Agent" }).click();
    await type("Token", backend.read("token.txt").trim());
    const dialog = page.locator(".monaco-dialog-box", { hasText: "Buy milk." });
    await dialog.getByRole("button", { name: "Allow" }).click();
    await server.succeeds();
    expect(backend.read("project/notes.txt")).toBe("Buy milk.\n");
  },
);
