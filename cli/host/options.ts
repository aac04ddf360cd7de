import type { TrustMode } from "../../protocol/trust.js";

/** The flags of `toolferry host`, as command.ts parses them. */
export interface HostOptions {
  /** Without it, the host stands by. */
  conversation?: string;
  root: string;
  trust: TrustMode;
  rules?: string;
  name?: string;
  extraRoot?: string[];
  allowEnv?: string[];
  sandbox?: boolean;
  sandboxNetwork?: boolean;
  sandboxWritable?: string[];
  sandboxHidden?: string[];
  acceptRemoteApprovals?: boolean;
  mcp?: string;
  tokenFile?: string;
  tokenCommand?: string;
  /** `false` for `--no-state`. */
  state?: string | false;
  waitForServer?: boolean;
}

export const TRUST_MEANINGS: Record<TrustMode, string> = {
  plan: "reads run, and changes are refused",
  ask: "reads run, and changes need approval",
  auto: "reads and writes run, and destructive calls need approval",
  full: "everything runs without asking",
};
