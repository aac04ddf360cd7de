import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Command } from "commander";

/** Every command with its arguments, flags, choices and defaults, and none of its prose. */
export async function reportCommands(cli) {
  const program = new Command("toolferry");
  for (const name of readdirSync(cli).sort()) {
    const file = join(cli, name, "command.js");
    if (!existsSync(file)) continue;
    const module = await import(pathToFileURL(file).href);
    module[`add${name[0].toUpperCase()}${name.slice(1)}`](program);
  }
  const commands = program.commands.map((command) =>
    [`toolferry ${command.name()} ${command.usage()}`, ...command.options.map(describe).sort()].join("\n"),
  );
  return `# The command line\n\nWritten by \`npm run api\`.\n\n\`\`\`\n${commands.join("\n\n")}\n\`\`\`\n`;
}

function describe({ flags, mandatory, argChoices, defaultValue, defaultValueDescription }) {
  const notes = [
    mandatory && "required",
    argChoices?.join(" | "),
    defaultValue !== undefined && `default ${defaultValueDescription ?? defaultValue}`,
  ];
  return `  ${[flags, ...notes].filter(Boolean).join(", ")}`;
}
