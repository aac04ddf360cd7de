import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CompilerState, Extractor, ExtractorConfig } from "@microsoft/api-extractor";

/** Pieces of exported types that no user needs to name. Any other type in a public signature must be exported. */
const PIECES = new Set(
  `Agent Awaitable CONTENT Emitter ExposureOptions FramesOf Handler LogMethod NodeSocketOptions OutcomeBase
  CallHooks Returned RegistryEvents ShellOptions StandardResult ToolResult TRUST_MODES TrustOptions
  ChatMessage ChatPart Completion ContentBlock FunctionResponse ImagePart ImageType InlineData ModelContent
  ChatCall CommandOutput FunctionCall Paired ResponseBlock ResponsesItem
  ObjectSchema Part ResponsesPart ResultBlock`.split(/\s+/),
);
/** The members of these need TSDoc too. A field of plain data, such as `callId`, may go without. */
const EXPLAINED = /^class |(Options|Events|Limits|Policy|Hooks)$/;

/** A report for each entry, by file name, and what is wrong with the declarations. */
export function reportTypes(folder, entries) {
  const problems = new Set();
  const configs = entries.map((entry) => configFor(folder, entry));
  const compilerState = CompilerState.create(configs[0], { additionalEntryPoints: entries.map(({ types }) => types) });
  const messageCallback = (message) => {
    message.handled = true;
    if (message.category === "Compiler") problems.add(message.formatMessageWithLocation(folder));
  };
  const extracted = entries.map(({ name }, index) => {
    Extractor.invoke(configs[index], { compilerState, messageCallback, localBuild: true });
    return { name, declarations: parse(readFileSync(join(folder, `${name}.api.md`), "utf8")) };
  });

  const exported = new Set(
    extracted.flatMap(({ declarations }) => declarations.filter((each) => each.isExported).map(({ name }) => name)),
  );
  const written = new Set();
  const reports = new Map();
  for (const { name: entry, declarations } of extracted) {
    // What an entry only refers to is written where it is exported or, failing that, where it is first met.
    const own = declarations.filter(
      ({ name, text, isExported }) => isExported || !(exported.has(name) || written.has(text)),
    );
    for (const declaration of own) {
      written.add(declaration.text);
      for (const problem of problemsOf(declaration)) problems.add(problem);
    }
    const code = own.map(({ text }) => text).join("\n\n");
    // The block names no language, or the formatter would want to rewrite it.
    reports.set(`${entry}.md`, `# toolferry/${entry}\n\nWritten by \`npm run api\`.\n\n\`\`\`\n${code}\n\`\`\`\n`);
  }
  return { reports, problems: [...problems] };
}

function configFor(folder, { name, types }) {
  // Without the DOM, whose global names would make API Extractor rename ours.
  const compilerOptions = { strict: true, module: "nodenext", lib: ["es2022"], types: ["node"], skipLibCheck: true };
  const quiet = { default: { logLevel: "none" } };
  return ExtractorConfig.prepare({
    packageJsonFullPath: join(folder, "package.json"),
    configObject: {
      projectFolder: folder,
      mainEntryPointFilePath: types,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: name,
        reportFolder: folder,
        reportTempFolder: join(folder, "temp"),
      },
      messages: {
        compilerMessageReporting: { default: { logLevel: "error" } },
        extractorMessageReporting: quiet,
        tsdocMessageReporting: quiet,
      },
    },
  });
}

/** API Extractor sets declarations apart by empty lines, and marks with a comment each that has no TSDoc. */
function parse(report) {
  const [, code] = /```ts\n(.*)```/s.exec(report);
  return code
    .split("\n\n")
    .map((block) => {
      const text = block.replace(/^ *\/\/.*\n?/gm, "").trim();
      const [, exported, kind, name] = /^(export )?(class|const|function|interface|type) (\w+)/.exec(text) ?? [];
      const bare = /^\/\/ @public \(undocumented\)/m.test(block);
      const bareMembers = [...block.matchAll(/^ +\/\/ \(undocumented\)\n +(?:readonly |get )?(\w+)/gm)].map(
        (match) => match[1],
      );
      return { text, isExported: exported !== undefined, kind, name, bare, bareMembers };
    })
    .filter(({ text }) => text !== "" && !text.startsWith("import "));
}

function* problemsOf({ isExported, kind, name, bare, bareMembers }) {
  if (isExported && bare) yield `${name} has no TSDoc.`;
  if (!isExported && !PIECES.has(name)) yield `${name} is in a public signature, and no entry exports it.`;
  if (!EXPLAINED.test(`${kind} ${name}`)) return;
  // An error's `name` is the language's own.
  for (const member of bareMembers) if (member !== "name" || kind !== "class") yield `${name}.${member} has no TSDoc.`;
}
