import type { KeyObject } from "node:crypto";
import { checkList, checkNames, checkOptions, isStringList } from "../../../base/options.js";
import { type Conversation, content, defineTool, type Hooks, ToolError, ToolferryError } from "../../index.js";
import { ConversationTable } from "../conversation-table.js";
import { keyringOf, type SignatureProblem, signatureProblem } from "./signature.js";
import { readSkills, type SkillFile } from "./skill-file.js";

/** What {@link skills} takes besides the directories. */
export interface SkillOptions {
  /** Skills that only the application may load, besides those whose file says `disable-model-invocation: true`. */
  closed?: readonly string[];
  /** Ed25519 public keys, as key objects or PEM text. */
  trustedKeys?: readonly (KeyObject | string)[];
  /** The skills that need a signature by a trusted key. By default all do, if `trustedKeys` is given. */
  requireSignature?: readonly string[];
}

/** A skill as the application sees it. */
export interface SkillInfo {
  name: string;
  description: string;
  tools: string[];
  /** Only the application may load this skill, and not the model. */
  closed: boolean;
  /** Why the skill cannot be loaded at all, if it needs a signature and has no valid one. */
  problem: SignatureProblem | undefined;
}

/** A skill that has been loaded. */
export interface LoadedSkill {
  name: string;
  instructions: string;
  /** Those of its tools that are now on offer. */
  tools: string[];
}

/** What {@link skills} returns, to pass as `hooks` or to `server.use`. */
export interface Skills extends Hooks {
  /** Every skill, including those that are closed or have a signature problem. */
  list(): SkillInfo[];
  /**
   * Loads a skill, even a closed one, for a conversation or sub-agent. Give its instructions to the model yourself.
   * @throws ToolferryError with the code `not_found`, `skill_unsigned`, `skill_untrusted` or `skill_altered`.
   */
  load(conversation: Conversation, name: string): Promise<LoadedSkill>;
}

type Skill = SkillFile & SkillInfo;

const PROBLEMS: Record<SignatureProblem, string> = {
  unsigned: "it needs a signature and has none",
  untrusted: "it is signed by a key that is not trusted",
  altered: "it has been altered since it was signed",
};

function readChecked(directories: readonly string[], options: SkillOptions): Map<string, Skill> {
  checkOptions("skills", options, { closed: checkNames, trustedKeys: checkList, requireSignature: checkNames });
  const { closed = [], trustedKeys, requireSignature } = options;
  if (requireSignature && !trustedKeys) throw new TypeError("skills: requireSignature needs trustedKeys.");
  const keyring = trustedKeys && keyringOf(trustedKeys);
  const files = readSkills(directories);
  for (const [option, names] of Object.entries({ closed, requireSignature })) {
    const stray = names?.find((name) => !files.has(name));
    if (stray !== undefined) throw new TypeError(`skills: ${option} names "${stray}", but there is no such skill.`);
  }
  return new Map(
    [...files].map(([name, file]) => {
      const problem =
        keyring && (requireSignature?.includes(name) ?? true) ? signatureProblem(file, keyring) : undefined;
      return [name, { ...file, closed: file.closed || closed.includes(name), problem }];
    }),
  );
}

/**
 * Reads the skills in some directories, once, and gives the model a `load_skill` tool for them.
 * @throws ToolferryError with the code `invalid_skill` or `too_large`, which names the file.
 * @example
 * server.use(skills("./skills", { trustedKeys: [publicKeyPem] }));
 */
export function skills(directories: string | readonly string[], options: SkillOptions = {}): Skills {
  const paths = [directories].flat();
  if (!isStringList(paths)) throw new TypeError("skills takes the path of a directory, or a list of them.");
  const all = readChecked(paths, options);
  const open = [...all.values()].filter((skill) => !skill.closed && !skill.problem);
  /** By tool: the skills that list it. */
  const owners = new Map<string, Skill[]>();
  for (const skill of all.values())
    for (const tool of skill.tools) owners.set(tool, [...(owners.get(tool) ?? []), skill]);
  const loaded = new ConversationTable(() => new Set<Skill>());

  const load: Skills["load"] = async (conversation, name) => {
    const skill = all.get(name);
    if (!skill) throw new ToolferryError("not_found", `There is no skill named ${JSON.stringify(name)}.`);
    if (skill.problem) {
      const message = `The skill "${name}" cannot be loaded: ${PROBLEMS[skill.problem]}.`;
      throw new ToolferryError(`skill_${skill.problem}`, message);
    }
    loaded.open(conversation.id, conversation.childId).add(skill);
    const offered = new Set((await conversation.tools()).map((tool) => tool.name));
    return { name, instructions: skill.instructions, tools: skill.tools.filter((tool) => offered.has(tool)) };
  };

  const loadSkill = defineTool<{ name: string }>({
    name: "load_skill",
    description: [
      "Load a skill's instructions and tools. Do so before you start a task that one of these skills covers:",
      ...open.map(({ name, description }) => `- ${name}: ${description}`),
    ].join("\n"),
    input: { type: "object", properties: { name: { type: "string", maxLength: 64 } }, required: ["name"] },
    effect: "read",
    // A read tool with a `prepare` holds back the rest of its batch, which may call the skill's tools.
    prepare: () => ({}),
    async run({ name }, { conversation }) {
      try {
        if (all.get(name)?.closed)
          throw new ToolferryError("skill_closed", `The skill "${name}" is not one that you may load.`);
        const skill = await load(conversation, name);
        const tools = skill.tools.length > 0 ? `\n\n[Tools for this skill: ${skill.tools.join(", ")}]` : "";
        return content(skill.instructions + tools).withOutput(skill);
      } catch (error) {
        if (!(error instanceof ToolferryError)) throw error;
        const message = `${error.message} You can load: ${open.map((skill) => skill.name).join(", ") || "none"}.`;
        const code = error.code === "not_found" ? "invalid_arguments" : "denied";
        throw new ToolError(message, { code, category: error.code });
      }
    },
  });

  return {
    name: "skills",
    tools: [loadSkill],
    offer(tool, { conversationId, childId }) {
      const listedBy = tool.deferred && owners.get(tool.name);
      if (!listedBy) return undefined;
      const own = loaded.peek(conversationId, childId);
      if (listedBy.some((skill) => own?.has(skill))) return true;
      return listedBy.some((skill) => skill.closed || skill.problem) ? false : "deferred";
    },
    forget: loaded.forget,
    close: loaded.clear,
    load,
    list: () =>
      [...all.values()].map(({ name, description, tools, closed, problem }) => ({
        name,
        description,
        tools: [...tools],
        closed,
        problem,
      })),
  };
}
