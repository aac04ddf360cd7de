import MiniSearch from "minisearch";
import type { ToolSpec } from "../../index.js";
import { termsOf } from "./terms.js";

/** Descriptions and schemas come from clients, so only this much of each is indexed. */
const MAX_FIELD_CHARS = 1000;
const MAX_SCHEMA_DEPTH = 6;
const SYNONYM_WEIGHT = 0.7;

/** The names, descriptions and choices of a schema's parameters, nested ones included. */
function parametersOf(schema: unknown, depth = 0): string[] {
  if (typeof schema === "string") return [schema];
  if (typeof schema !== "object" || schema === null || depth > MAX_SCHEMA_DEPTH) return [];
  if (Array.isArray(schema)) return schema.flatMap((each) => parametersOf(each, depth + 1));
  const {
    properties,
    $defs,
    description,
    enum: choices,
    items,
    anyOf,
    oneOf,
    allOf,
  } = schema as Record<string, unknown>;
  const named = Object.entries(properties ?? {}).flat();
  return parametersOf(
    [description, choices, ...named, items, anyOf, oneOf, allOf, ...Object.values($defs ?? {})],
    depth,
  );
}

/** The text by which a tool is found. */
function textOf({ name, description, inputSchema }: ToolSpec): string {
  const parts = name.split(/[_-]/);
  // "timezone" should find `get_time_zone`.
  const compounds = parts.slice(1).map((part, at) => parts[at] + part);
  const fields = [description, parametersOf(inputSchema).join(" ")].map((text) => text.slice(0, MAX_FIELD_CHARS));
  return [name, ...compounds, ...fields].join(" ");
}

/** By term: the terms that may stand for it. */
export type Thesaurus = ReadonlyMap<string, ReadonlySet<string>>;

export function thesaurusOf(groups: readonly (readonly string[])[]): Thesaurus {
  const thesaurus = new Map<string, Set<string>>();
  for (const group of groups.map((each) => termsOf(each.join(" "))))
    for (const term of group) thesaurus.set(term, new Set([...(thesaurus.get(term) ?? []), ...group]));
  return thesaurus;
}

/**
 * The tools that fit a query, best first, by BM25. The index holds only `tools`, so that hidden tools and other
 * conversations' tools cannot affect the order.
 */
export function rank(tools: readonly ToolSpec[], query: string, thesaurus: Thesaurus): ToolSpec[] {
  // Search terms are stemmed before they are passed in, so searching must not tokenize them again.
  const index = new MiniSearch({ fields: ["text"], tokenize: termsOf, searchOptions: { tokenize: (term) => [term] } });
  index.addAll(tools.map((tool, id) => ({ id, text: textOf(tool) })));
  const scores = tools.map(() => 0);
  for (const term of new Set(termsOf(query))) {
    const hits = index.search(term, { prefix: term.length >= 4, fuzzy: term.length >= 6 && 1 });
    for (const synonym of thesaurus.get(term) ?? [])
      hits.push(...index.search(synonym, { boostTerm: () => SYNONYM_WEIGHT }));
    // A word counts once for a tool, by its best match, however many of its synonyms the tool has.
    const best = new Map(hits.sort((a, b) => a.score - b.score).map(({ id, score }) => [id as number, score]));
    for (const [id, score] of best) scores[id] = (scores[id] ?? 0) + score;
  }
  const asked = new Set(query.split(/[^\w-]+/));
  // A tool named in the query comes first. A name that is one plain word may be there by chance, so it must be the
  // whole query.
  const isNamed = ({ name }: ToolSpec): boolean => asked.has(name) && (/[_A-Z-]/.test(name) || name === query.trim());
  return tools
    .map((tool, id) => ({ tool, score: isNamed(tool) ? Number.MAX_VALUE : (scores[id] ?? 0) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ tool }) => tool);
}
