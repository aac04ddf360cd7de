import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchProject } from "../docs/scratch-project.js";
import { ROOT } from "../support/run-example.js";

const PROGRAM = `
import { defineTool } from "toolferry/client";
import { toolContract } from "toolferry/protocol";
import { createToolServer, defineTool as defineServerTool } from "toolferry/server";
import { z } from "zod";

const input = z.object({ name: z.string(), loud: z.boolean().default(false) });
const greet = toolContract({ name: "greet", input, output: z.string() });
const conversation = createToolServer({ clientTools: [greet] }).conversation("c1");
defineTool({ ...greet, run: async ({ name, loud }) => (loud ? name.toUpperCase() : name) });
defineServerTool({ ...greet, run: ({ name }) => name });
const outcome = await conversation.call(greet, { name: "Ada" });
if (outcome.ok) outcome.output.toUpperCase();
await conversation.call(greet, { name: 1 }); // wrong
await conversation.call(greet, {}); // wrong
await conversation.call(greet, { name: "Ada", nme: "Ada" }); // wrong
defineTool({ ...greet, run: () => 1 }); // wrong
defineTool({ ...greet, run: ({ nme }) => String(nme) }); // wrong
if (outcome.ok) outcome.output.toFixed(); // wrong
`;

test("a wrong argument, result or use of the result is a compile error, and the right ones are not", () => {
  const config = { extends: join(ROOT, "tsconfig.json"), include: ["program.mts"] };
  const cwd = scratchProject({ "program.mts": PROGRAM, "tsconfig.json": JSON.stringify(config) });
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { stdout } = spawnSync(process.execPath, [tsc, "--pretty", "false"], { cwd, encoding: "utf8" });
  const wrong = PROGRAM.split("\n").flatMap((line, i) => (line.endsWith("// wrong") ? `program.mts(${i + 1}` : []));
  expect(stdout.match(/^\S+\(\d+/gm), stdout).toEqual(wrong);
});
