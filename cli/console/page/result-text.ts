import type { Block } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";

const COMMAND_KEYS = ["stdout", "stderr", "exit_code"];
/** The start of a failure's text, which the row's status already says. */
const HEADLINE = /^Error \(\w+\): /;

/** A result's text for a person. What a model gets as JSON from the built-in tools is put into words. */
export function resultText(name: string, ok: boolean, content: Block[]): string {
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  if (ok) return texts.map((text) => (name === "ask_user" ? (answerWords(parsed(text)) ?? text) : text)).join("\n");
  const [headline = "", ...soFar] = texts;
  return [headline.replace(HEADLINE, ""), ...soFar.map((text) => printed(parsed(text)) ?? text)].join("\n");
}

function parsed(text: string): Record<string, unknown> {
  try {
    const value: unknown = text.startsWith("{") ? JSON.parse(text) : undefined;
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}

/** What a command had printed when it was cut off. */
function printed(output: Record<string, unknown>): string | undefined {
  const streams = [output.stdout, output.stderr].filter((stream) => typeof stream === "string");
  if (streams.length === 0 || !Object.keys(output).every((key) => COMMAND_KEYS.includes(key))) return undefined;
  const text = streams.filter(Boolean).map((stream) => stream.replace(/\n$/, ""));
  return text.length > 0 ? `\nIt had printed:\n${text.join("\n")}` : "";
}

function answerWords({ answers, declined, reason }: Record<string, unknown>): string | undefined {
  if (declined === true) return `Declined to answer${typeof reason === "string" ? `: ${reason}` : "."}`;
  if (!Array.isArray(answers) || !answers.every(isRecord)) return undefined;
  const words = answers.map(({ question, selected, other }) => {
    const said = [selected, other].flat().filter(Boolean).join(", ");
    return `${question}\n→ ${said || "No answer"}`;
  });
  return words.join("\n\n");
}
