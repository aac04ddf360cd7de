import { defineTool } from "../../../base/define-tool.js";
import { cleanPath } from "../../../base/paths/spelling.js";
import { fileToolSpecs, type WriteArgs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { isToolError } from "../../../protocol/tool-error.js";
import { dotfileCaution } from "./caution.js";
import { commit } from "./commit.js";
import { replacementPreview, unifiedDiff } from "./diff-preview.js";
import { checkPreviewed, type FileAccess, type HeldFile, type MissingFile, writeStep } from "./file-access.js";
import { changesToApprove } from "./file-changes.js";
import { MAX_FILE_BYTES } from "./file-system.js";
import { withEndsOf } from "./line-ends.js";
import { countLines, withPlainEnds } from "./lines.js";
import { counted, invalid, refusal, showLocation, showPath, tooLarge } from "./refusals.js";
import { checkStorable, type DecodedText, decodeText, encodeText } from "./text-encoding.js";

/** Far more than a model writes in one call, and little enough to take apart line by line. */
const MAX_CONTENT_CHARS = 5_000_000;

const BUT_FOR_LINE_ENDS = ", but with carriage returns in its line ends, which write keeps. Convert them in a shell";

/** A write that is worked out in full, but not made. */
interface Plan {
  /** The file's text before the write, if the file exists. */
  before: string | undefined;
  after: string;
  bytes: Uint8Array;
}

export function writeTool(files: FileAccess): Tool<WriteArgs> {
  return defineTool<WriteArgs>({
    ...fileToolSpecs.write,
    guarded: true,
    prepare: (args, context) =>
      files.holdOrMissing(args.path, context, async (file) => {
        const { before, after, bytes } = await plan(files, file, args, context);
        const [from, to] = [withPlainEnds(before ?? ""), withPlainEnds(after)];
        const onlyEnds = from === to && before !== undefined && before !== after ? ", changing only line ends" : "";
        return {
          summary: `${before === undefined ? "Create" : "Overwrite"} ${showLocation(file)}: ${extent(to)}${onlyEnds}`,
          preview:
            unifiedDiff(file.name, file.bytes && from, to) ??
            replacementPreview(`${showPath(file.name)}: ${extent(to)}`, from, to),
          changes: await changesToApprove(files.roots, [writeStep(file, bytes)]),
          digest: file.digest,
          caution: dotfileCaution(files.roots, file),
        };
      }),
    run: (args, context) =>
      files.holdOrMissing(args.path, context, async (file) => {
        const { before, after, bytes } = await plan(files, file, args, context);
        if (before === after) {
          const butEnds = after.includes("\r") && !args.content.includes("\r") ? BUT_FOR_LINE_ENDS : "";
          return `${showPath(file.name)} already has this content${butEnds}. Nothing was changed.`;
        }
        await commit(files, [writeStep(file, bytes)], context);
        return `${file.bytes ? "Overwrote" : "Created"} ${showPath(file.name)}: ${extent(withPlainEnds(after))}.`;
      }),
  });
}

const extent = (text: string): string => counted(countLines(text), "line");

async function plan(
  files: FileAccess,
  file: HeldFile | MissingFile,
  args: WriteArgs,
  context: ToolContext,
): Promise<Plan> {
  const { path, content } = args;
  if (["", ".", ".."].includes(cleanPath(path).split("/").at(-1) ?? "")) {
    throw invalid(`${showPath(path)} names a folder. Name a file: its folders are made as needed.`);
  }
  if (content.length > MAX_CONTENT_CHARS) {
    throw invalid(`content holds at most ${MAX_CONTENT_CHARS} characters. Write a part, and add the rest with edit.`);
  }
  if (!content.isWellFormed()) throw invalid("content has half of a surrogate pair. Send whole characters.");
  if (!file.bytes) {
    checkPreviewed(file, context);
    await files.checkCreatable(file);
    return { before: undefined, after: content, bytes: Buffer.from(content) };
  }

  const decoded = await decodeExisting(file);
  await files.checkChangeable(file, context);
  const text = decoded.bom.length > 0 ? content.replace(/^\ufeff/, "") : content;
  checkStorable(file.name, decoded, text);
  if (text.includes("\ufffd") && !decoded.text.isWellFormed()) {
    const problem = "has bytes that are not valid text, and writing \ufffd in their place would lose them.";
    throw refusal("unsupported", file.name, `${problem} Use edit, which keeps them.`);
  }
  // `read` never shows a carriage return, so content that has one keeps its line ends exactly as given.
  const after = text.includes("\r") ? text : withEndsOf(decoded.text, text);
  const bytes = encodeText(decoded, after);
  if (bytes.length > MAX_FILE_BYTES) throw tooLarge(file.name, "would be", bytes.length);
  return { before: decoded.text, after, bytes };
}

async function decodeExisting({ name, bytes }: HeldFile): Promise<DecodedText> {
  try {
    return await decodeText(name, bytes);
  } catch (thrown) {
    if (!isToolError(thrown) || thrown.details.category !== "binary") throw thrown;
    throw refusal("binary", name, "is a binary file. To put text in its place, delete it first.");
  }
}
