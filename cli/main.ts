#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { visibleLine } from "../base/visible-text.js";
import { describeThrown } from "../protocol/errors.js";
import { addCall } from "./call/command.js";
import { EXIT } from "./exit.js";
import { addHost } from "./host/command.js";
import { addServe } from "./serve/command.js";
import { addToken } from "./token/command.js";

const { version } = createRequire(import.meta.url)("toolferry/package.json") as { version: string };

const program = new Command("toolferry")
  .description("Run a hosted agent's tools on your own machine.")
  .version(version)
  .showHelpAfterError("Add --help to see the usage.")
  .exitOverride();

// Each command.ts only declares options, and imports its implementation when it runs, so that `--help` is quick.
addServe(program);
addHost(program);
addToken(program);
addCall(program);

// Output that is closed early, by `head` or a closed terminal, is not a failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE" && error.code !== "EIO") process.exitCode = EXIT.failed;
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else {
    // The message may come from a server, so its control characters are made visible.
    console.error(`error: ${visibleLine(describeThrown(error), 2000)}`);
    process.exitCode = EXIT.failed;
  }
}
