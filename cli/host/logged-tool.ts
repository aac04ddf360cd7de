import { readPreparation } from "../../base/approval.js";
import type { TrustOptions } from "../../client/host-rules.js";
import { ON_DENIED, type RuleSupport } from "../../client/rule-support.js";
import { isContent } from "../../protocol/content.js";
import { describeThrown } from "../../protocol/errors.js";
import type { Tool } from "../../protocol/tool.js";
import { type TrustMode, verdictFor } from "../../protocol/trust.js";
import { isRecord } from "../../protocol/value.js";
import type { Activity } from "./activity.js";

export type HostRules = TrustOptions & { trust: TrustMode };

/** The arguments that say best what a call is about. */
const TITLE_ARGUMENTS = ["command", "pattern", "path", "task_id"];

/**
 * Wraps a tool so that its calls are logged on this machine. The server's account of the calls could leave some out.
 */
export function loggedTool(
  tool: Tool,
  rules: HostRules,
  activity: Activity,
  namesConversation: boolean,
): Tool & RuleSupport {
  const titleOf = (args: unknown, { conversationId }: { conversationId: string }): string =>
    (namesConversation ? `[${conversationId}] ` : "") + title(tool, args);
  const prepare: Tool["prepare"] = async (args, context) => {
    try {
      const preparation = (await tool.prepare?.(args, context)) ?? {};
      const { effect, caution } = readPreparation(preparation, tool.effect);
      const verdict = verdictFor(rules.trust, effect, caution);
      if (verdict === "refuse") activity.show("bad", `Refused in plan mode: ${titleOf(args, context)}`);
      return preparation;
    } catch (thrown) {
      activity.show("bad", `Cannot run ${titleOf(args, context)}: ${firstLine(thrown)}`);
      throw thrown;
    }
  };
  const run: Tool["run"] = (args, context) =>
    activity.track(async (number) => {
      const start = performance.now();
      const took = (): string => duration(performance.now() - start);
      activity.show("started", `#${number} ${titleOf(args, context)}`);
      try {
        const result = await tool.run(args, context);
        const output = isContent(result) ? result.output : result;
        const code = isRecord(output) && output.exit_code;
        if (code) activity.show("warning", `#${number} ${tool.name} exited with code ${code} in ${took()}`);
        else activity.show("good", `#${number} ${tool.name} done in ${took()}`);
        return result;
      } catch (thrown) {
        const how = context.signal.aborted ? "stopped" : "failed";
        activity.show("bad", `#${number} ${tool.name} ${how} after ${took()}: ${firstLine(thrown)}`);
        throw thrown;
      }
    });
  const onDenied: RuleSupport[typeof ON_DENIED] = (category, args, conversationId) => {
    const how = category === "rule" ? "Denied by a rule" : "Denied, with nobody to ask";
    activity.show("bad", `${how}: ${titleOf(args, { conversationId })}`);
  };
  return { ...tool, [ON_DENIED]: onDenied, run, prepare: tool.prepare || tool.effect !== "read" ? prepare : undefined };
}

function title({ name }: Tool, args: unknown): string {
  const values = isRecord(args)
    ? TITLE_ARGUMENTS.map((key) => args[key]).filter((value) => typeof value === "string")
    : [];
  return [name, ...values].join(" ");
}

/** An error's first line. The other lines are advice for the model. */
const firstLine = (thrown: unknown): string => describeThrown(thrown).split("\n", 1).join("");

const duration = (ms: number): string => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
