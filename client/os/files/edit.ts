import { defineTool } from "../../../base/define-tool.js";
import { type EditArgs, fileToolSpecs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { dotfileCaution } from "./caution.js";
import { commit } from "./commit.js";
import { replacementPreview, unifiedDiff } from "./diff-preview.js";
import { type FileAccess, type HeldFile, writeStep } from "./file-access.js";
import { changesToApprove } from "./file-changes.js";
import { MAX_FILE_BYTES } from "./file-system.js";
import { nameLines, withPlainEnds } from "./lines.js";
import { describeMiss } from "./nearest-text.js";
import { findOccurrences } from "./occurrences.js";
import { counted, invalid, refusal, showLocation, showPath, tooLarge } from "./refusals.js";
import { type Replacement, splice } from "./splice.js";
import { checkStorable, decodeText, encodeText } from "./text-encoding.js";

/** Each replacement takes memory, and time during which no other call runs. */
const MAX_REPLACEMENTS = 100_000;

/** Far more than a model writes in one call, and little enough to take apart line by line. */
const MAX_STRING_CHARS = 5_000_000;

/** An edit that is worked out in full, but not written. */
interface Plan {
  replacement: Replacement;
  /** The file's text now, with `\n` line ends. */
  text: string;
  /** The file's text after the edit, with its own line ends. */
  edited: string;
  bytes: Uint8Array;
  /** Such as "2 replacements at lines 3, 9". */
  extent: string;
}

export function editTool(files: FileAccess): Tool<EditArgs> {
  return defineTool<EditArgs>({
    ...fileToolSpecs.edit,
    guarded: true,
    prepare: (args, context) =>
      files.hold(args.path, context, async (file) => {
        const { replacement, text, edited, bytes, extent } = await plan(files, file, args, context);
        return {
          summary: `Edit ${showLocation(file)}: ${extent}`,
          preview:
            unifiedDiff(file.name, text, withPlainEnds(edited)) ??
            replacementPreview(`${showPath(file.name)}: ${extent}`, replacement.before, replacement.after),
          changes: await changesToApprove(files.roots, [writeStep(file, bytes)]),
          digest: file.digest,
          caution: dotfileCaution(files.roots, file),
        };
      }),
    run: (args, context) =>
      files.hold(args.path, context, async (file) => {
        const { bytes, extent } = await plan(files, file, args, context);
        await commit(files, [writeStep(file, bytes)], context);
        return `Edited ${showPath(file.name)}: ${extent}.`;
      }),
  });
}

async function plan(files: FileAccess, file: HeldFile, args: EditArgs, context: ToolContext): Promise<Plan> {
  const [before, after] = plainStrings(args);
  const decoded = await decodeText(file.name, file.bytes);
  await files.checkChangeable(file, context);
  // A CR stands for a whole line end, so taking out what was meant as half of a CRLF would join two lines.
  if (args.old_string.endsWith("\r") && !after.endsWith("\n") && decoded.text.includes("\n")) {
    throw invalid("old_string ends in a carriage return, but edit keeps line ends. Convert them in a shell.");
  }

  const text = withPlainEnds(decoded.text);
  const starts = findStarts(file.name, text, before, args.replace_all === true);
  checkStorable(file.name, decoded, after);
  // Every character takes at least a byte, so a result that is far too large is refused before it is built.
  const length = text.length + starts.length * (after.length - before.length);
  if (length > MAX_FILE_BYTES) throw tooLarge(file.name, "would be", length);

  const replacement = { before, after, starts };
  const edited = splice(decoded.text, replacement);
  const bytes = encodeText(decoded, edited);
  if (bytes.length > MAX_FILE_BYTES) throw tooLarge(file.name, "would be", bytes.length);
  const extent = `${counted(starts.length, "replacement")} at ${nameLines(text, starts)}`;
  return { replacement, text, edited, bytes, extent };
}

function plainStrings({ old_string, new_string }: EditArgs): [before: string, after: string] {
  if (Math.max(old_string.length, new_string.length) > MAX_STRING_CHARS) {
    throw invalid(`old_string and new_string hold at most ${MAX_STRING_CHARS} characters each. Make several edits.`);
  }
  if (!old_string.isWellFormed() || !new_string.isWellFormed()) {
    throw invalid("old_string or new_string has half of a surrogate pair. Send whole characters.");
  }
  if (old_string === new_string)
    throw invalid("old_string and new_string are the same, so there is nothing to change.");
  const [before, after] = [withPlainEnds(old_string), withPlainEnds(new_string)];
  if (before === after) {
    throw invalid("old_string and new_string differ only in line ends, which edit keeps. Convert them in a shell.");
  }
  return [before, after];
}

function findStarts(name: string, text: string, wanted: string, all: boolean): number[] {
  if (wanted === "") {
    if (text === "") return [0];
    throw invalid("old_string is empty. To insert, give the neighbouring text and repeat it in new_string.");
  }
  const { starts, count } = findOccurrences(text, wanted, MAX_REPLACEMENTS + 1);
  if (count === 0) throw refusal("no_match", name, `does not contain old_string. ${describeMiss(text, wanted)}`);
  if (count > 1 && !all) {
    const advice = "Add neighbouring lines to make it unique, or set replace_all to change every one.";
    throw refusal("ambiguous", name, `contains old_string ${count} times, at ${nameLines(text, starts)}. ${advice}`);
  }
  if (starts.length > MAX_REPLACEMENTS) {
    const limit = `One edit makes at most ${MAX_REPLACEMENTS} replacements. Use a shell command such as sed.`;
    throw refusal("too_large", name, `contains old_string ${count} times. ${limit}`);
  }
  return starts;
}
