import { type Logger, readLogger } from "../../base/log.js";
import { checkDuration, checkFlag, checkKeys, checkList, checkRange, type OptionChecks } from "../../base/options.js";
import { defaultLimits, type Limits } from "../../protocol/limits.js";
import type { ToolDeclaration } from "../../protocol/tool.js";

/** The options that a `ToolHook` and a server share. */
export interface ToolHookOptions {
  /** How long a call may take once it is forwarded. 300 s by default; a tool or a dispatch can set its own. */
  timeoutMs?: number;
  /** How long a person has to answer a question or an approval. One hour by default. */
  approvalTimeoutMs?: number;
  /** Client tools that are advertised whether or not anyone listens, and whose definitions no client can change. */
  clientTools?: readonly ToolDeclaration[];
  /** Refuse every client tool that is not in `clientTools`. */
  onlyClientTools?: boolean;
  /** Replaces some of `defaultLimits`. */
  limits?: Partial<Limits>;
  /** A pino logger. It is given ids, never tokens, arguments or results. */
  logger?: Logger;
}

/** Below these the protocol's own frames would not fit. */
const LEAST: Partial<Limits> = {
  maxMessageBytes: 16 * 1024,
  maxHelloBytes: 256,
  maxDepth: 8,
  maxObjectKeys: 100,
  maxUsedCallIds: 0,
};
/** Values are walked by recursion, `ws` keeps its limit in 32 bits, and escaped JSON must fit in one string. */
const MOST: Partial<Limits> = { maxDepth: 1000, maxMessageBytes: 2 ** 30, maxValueBytes: 2 ** 26 };

export const HOOK_OPTIONS: OptionChecks<ToolHookOptions> = {
  timeoutMs: checkDuration,
  approvalTimeoutMs: checkDuration,
  clientTools: checkList,
  onlyClientTools: checkFlag,
  limits: (_, given) => readLimits(given as Partial<Limits>),
  logger: (_, given) => readLogger(given as Logger),
};

export function readLimits(given: Partial<Limits> | undefined): Limits {
  const limits = { ...defaultLimits };
  if (!given) return limits;
  checkKeys("limits", given, Object.keys(limits));
  for (const name of Object.keys(given) as (keyof Limits)[]) {
    if (name.endsWith("Ms")) checkDuration(`limits.${name}`, given[name]);
    else checkRange(`limits.${name}`, given[name], LEAST[name] ?? 1, MOST[name]);
    if (given[name] !== undefined) limits[name] = given[name];
  }
  return limits;
}
