import { defineTool } from "../../../base/define-tool.js";
import { fileToolSpecs, type ReadArgs } from "../../../protocol/builtin/files.js";
import { content } from "../../../protocol/content.js";
import type { Tool } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import type { FileAccess, HeldFile } from "./file-access.js";
import { imageType } from "./image-type.js";
import { countLines, lineAt, MAX_LINE_CHARS, MAX_PAGE_CHARS, numberedLine, skipLines, withPlainEnds } from "./lines.js";
import { showPath } from "./refusals.js";
import { decodeText } from "./text-encoding.js";

const DEFAULT_LINES = 2000;

export function readTool(files: FileAccess): Tool<ReadArgs> {
  return defineTool<ReadArgs>({
    ...fileToolSpecs.read,
    guarded: true,
    run: (args, context) =>
      files.hold(args.path, context, async (file) => {
        const mimeType = imageType(file.bytes);
        const shown = mimeType ? content({ type: "image", mimeType, data: file.bytes }) : await page(file, args);
        files.markSeen(file, context);
        return shown;
      }),
  });
}

async function page(file: HeldFile, { offset, limit = DEFAULT_LINES }: ReadArgs): Promise<string> {
  const decoded = await decodeText(file.name, file.bytes);
  const text = withPlainEnds(decoded.text);
  if (text === "") return "[The file is empty.]";
  const total = countLines(text);
  const first = offset || 1;
  if (first > total) {
    const problem = `offset ${first} is past the end of ${showPath(file.name)}, whose last line is ${total}.`;
    throw new ToolError(`${problem} Use an offset from 1 to ${total}.`, { code: "invalid_arguments" });
  }

  const rows: string[] = [];
  let anyCut = false;
  let room = MAX_PAGE_CHARS;
  for (let start = skipLines(text, 0, first - 1); start < text.length && rows.length < limit; ) {
    const line = lineAt(text, start);
    const row = numberedLine(first + rows.length, line);
    room -= row.length + 1;
    if (room < 0) break;
    rows.push(row);
    anyCut ||= line.length > MAX_LINE_CHARS;
    start += line.length + 1;
  }

  const last = first + rows.length - 1;
  const notes = [
    `Lines ${first}-${last} of ${total}.`,
    last < total ? `Continue with offset=${last + 1}.` : "End of file.",
    anyCut && `Lines are cut after ${MAX_LINE_CHARS} characters; a shell command such as cut -c shows the rest.`,
    decoded.encoding.note,
  ];
  return `${rows.join("\n")}\n\n[${notes.filter(Boolean).join(" ")}]`;
}
