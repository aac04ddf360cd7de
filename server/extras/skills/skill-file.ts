import { isUtf8 } from "node:buffer";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { type Document, isMap, parseDocument } from "yaml";
import { ToolferryError } from "../../index.js";
import { readLimited } from "../read-limited.js";

/** A parsed SKILL.md. */
export interface SkillFile {
  name: string;
  description: string;
  instructions: string;
  tools: string[];
  closed: boolean;
  signature: string | undefined;
}

const MAX_FILE_MIB = 1;
const MAX_SKILLS = 1000;
const MAX_DESCRIPTION_CHARS = 1024;
const CLOSED = "disable-model-invocation";
const FRONT_MATTER = /^\s*---[ \t]*\n((?:[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/;

const invalid = (source: string, problem: string): Error =>
  new ToolferryError("invalid_skill", `${source}: ${problem}`);

/** The front matter and the body of a SKILL.md, with line ends normalised. */
export function splitSkill(
  text: string,
  source: string,
): { front: Document; fields: Record<string, unknown>; body: string } {
  const plain = text.replace(/\r\n?/g, "\n");
  const match = FRONT_MATTER.exec(plain);
  if (!match) throw invalid(source, 'It must begin with YAML front matter between two lines of "---".');
  // Newlines replace the text before the front matter, so that the parser's line numbers are the file's.
  const before = plain.slice(0, plain.indexOf("---")).replace(/[^\n]/g, "");
  const front = parseDocument(`${before}\n${match[1]}`, { schema: "failsafe" });
  let fields: Record<string, unknown>;
  try {
    if (front.errors[0]) throw front.errors[0];
    fields = front.toJS();
  } catch (error) {
    throw invalid(source, `Its front matter is not YAML (a value with ": " needs quotes). ${(error as Error).message}`);
  }
  if (!isMap(front.contents)) throw invalid(source, "Its front matter needs a name and a description.");
  return { front, fields, body: plain.slice(match[0].length) };
}

export function parseSkill(text: string, source: string): SkillFile {
  const { fields, body } = splitSkill(text, source);
  const { name, description, signature, tools = [], [CLOSED]: closed = "false" } = fields;
  // Unknown fields are ignored, since other programs add their own. But ignoring a misspelling of these two would leave
  // a skill or its tools open to the model.
  for (const key of Object.keys(fields)) {
    const meant = /^disable.?model/i.test(key) ? CLOSED : /^tools?$/i.test(key) ? "tools" : key;
    if (meant !== key) throw invalid(source, `"${key}" must be spelt "${meant}".`);
  }
  if (typeof name !== "string" || !/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.-]{0,63}$/u.test(name))
    throw invalid(source, 'It needs a name of 1 to 64 letters, digits, "-", "_" or ".".');
  if (typeof description !== "string" || !description.trim() || description.length > MAX_DESCRIPTION_CHARS)
    throw invalid(source, `It needs a description of 1 to ${MAX_DESCRIPTION_CHARS} characters.`);
  const names: unknown = typeof tools === "string" ? (tools.match(/[^\s,]+/g) ?? []) : tools;
  if (!Array.isArray(names) || !names.every((tool) => typeof tool === "string" && /^[\w-]{1,64}$/.test(tool)))
    throw invalid(source, "tools must be a list of exact tool names.");
  if (typeof closed !== "string" || !/^(true|false|yes|no)$/i.test(closed))
    throw invalid(source, `${CLOSED} must be true or false.`);
  return {
    name,
    description: description.trim().replace(/\s+/g, " "),
    instructions: body.trim(),
    tools: [...new Set<string>(names)],
    closed: /^[ty]/i.test(closed),
    signature: signature ? String(signature) : undefined,
  };
}

/** The SKILL.md of each directory and of its immediate subdirectories, by name. */
export function readSkills(directories: readonly string[]): Map<string, SkillFile> {
  const paths = directories.flatMap((directory) => {
    const found = ["", ...readdirSync(directory).sort()].flatMap(
      (entry) => ["SKILL.md", "skill.md"].map((file) => join(directory, entry, file)).find(existsSync) ?? [],
    );
    if (found.length > MAX_SKILLS) throw invalid(directory, `It holds over ${MAX_SKILLS} skills, which is the limit.`);
    return found;
  });
  const skills = new Map<string, SkillFile & { path: string }>();
  for (const path of new Set(paths)) {
    const bytes = readLimited(path, MAX_FILE_MIB);
    const text = legacyHookDecode(bytes);
    // The decoder puts U+FFFD in place of invalid bytes, but a valid file may hold that character too.
    const isMangled = text.includes("\ufffd") && !isUtf8(bytes);
    if (isMangled || text.includes("\0")) throw invalid(path, "It is not UTF-8 text. Save it as UTF-8.");
    const skill = parseSkill(text, path);
    const duplicate = skills.get(skill.name);
    if (duplicate) throw invalid(path, `The name "${skill.name}" is taken by ${duplicate.path}.`);
    skills.set(skill.name, { ...skill, path });
  }
  return skills;
}
