import { checkOptions, countUpTo, isStringList, mustBe } from "../../../base/options.js";
import { content, defineTool, type Hooks, type ToolSpec } from "../../index.js";
import { ConversationTable } from "../conversation-table.js";
import { rank, thesaurusOf } from "./rank.js";
import { SYNONYMS } from "./synonyms.js";

/** What {@link toolSearch} takes. */
export interface ToolSearchOptions {
  /** How many tools one search gives: 5 by default. */
  maxResults?: number;
  /**
   * How many found tools an agent keeps on offer: 1,024 by default. Beyond that, the tools found longest ago are
   * evicted.
   */
  budget?: number;
  /** Groups of single words that mean the same in your field, added to the common ones that are built in. */
  synonyms?: readonly (readonly string[])[];
}

const MAX_FOUND_TOOLS = 1024;
const MAX_SUMMARY_CHARS = 200;

/**
 * Keeps `deferred` tools off the advertised list until the model finds them with a `tool_search` tool.
 * @example
 * server.use(toolSearch({ budget: 20 }));
 */
export function toolSearch(options: ToolSearchOptions = {}): Hooks {
  checkOptions("toolSearch", options, {
    maxResults: countUpTo(50),
    budget: countUpTo(MAX_FOUND_TOOLS),
    synonyms: mustBe("a list of lists of words", (value) => Array.isArray(value) && value.every(isStringList)),
  });
  const { maxResults = 5, budget = MAX_FOUND_TOOLS, synonyms = [] } = options;
  const thesaurus = thesaurusOf([...SYNONYMS, ...synonyms]);
  /** By agent: the names of the tools that it has found, oldest first. */
  const table = new ConversationTable(() => new Set<string>());

  const search = defineTool<{ query: string }>({
    name: "tool_search",
    description:
      "Find tools that are not in your list yet. Search before you conclude that something cannot be done. " +
      "The best matches are added to your tools.",
    input: {
      type: "object",
      properties: {
        query: {
          type: "string",
          minLength: 1,
          maxLength: 500,
          description: "Keywords for the action, its object and the service, or exact tool names.",
        },
      },
      required: ["query"],
    },
    effect: "read",
    // A read tool with a `prepare` holds back the rest of its batch, which may call the tools that this search finds.
    prepare: () => ({}),
    async run({ query }, { conversation }) {
      const deferred = (await conversation.tools({ includeDeferred: true })).filter((tool) => tool.deferred);
      const best = rank(deferred, query, thesaurus).slice(0, Math.min(maxResults, budget));
      const found = table.open(conversation.id, conversation.childId);
      // The best match goes in last, and so is the last to be evicted.
      for (const { name } of best.toReversed()) {
        found.delete(name);
        found.add(name);
      }
      const oldest = [...found].slice(0, Math.max(0, found.size - budget));
      for (const name of oldest) found.delete(name);
      // Report only tools that really left the list: a skill may keep a tool on offer, and a tool may have been hidden
      // since it was found.
      const offered = new Set(oldest.length > 0 ? (await conversation.tools()).map(({ name }) => name) : []);
      const evicted = oldest.filter((name) => !offered.has(name) && deferred.some((tool) => tool.name === name));
      return content(report(best, evicted)).withOutput({ tools: best.map(({ name }) => name), evicted });
    },
  });

  return {
    name: "toolSearch",
    tools: [search],
    offer(tool, { conversationId, childId }) {
      if (!tool.deferred) return undefined;
      return table.peek(conversationId, childId)?.has(tool.name) || "deferred";
    },
    forget: table.forget,
    close: table.clear,
  };
}

function report(best: readonly ToolSpec[], evicted: readonly string[]): string {
  if (best.length === 0) return "No tool matches. Try other words, such as the name of the service.";
  const lines = best.map(
    ({ name, description }) => `- ${name}: ${description.slice(0, MAX_SUMMARY_CHARS).replace(/\s+/g, " ")}`,
  );
  if (evicted.length > 0) lines.push(`Removed to make room, until you search for them again: ${evicted.join(", ")}.`);
  return ["You can now call these tools:", ...lines].join("\n");
}
