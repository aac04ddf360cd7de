import { RULE_LISTS } from "../../base/rules/rule.js";
import type { Listener, ListenOptions } from "../../client/listener.js";
import { below } from "../../client/os/files/roots.js";
import { osTools } from "../../client/os/os-tools.js";
import type { DiskState } from "../../client/state.js";
import { promptsOn } from "../../client/terminal/prompts.js";
import type { Screen } from "../../client/terminal/screen.js";
import type { Approve } from "../../protocol/approval.js";
import type { Tool } from "../../protocol/tool.js";
import type { Activity } from "./activity.js";
import { type HostRules, loggedTool } from "./logged-tool.js";
import { type HostOptions, TRUST_MEANINGS } from "./options.js";
import { readRules } from "./rules-file.js";
import { describeHost, hostSandbox } from "./sandbox.js";

/** What the host lends, and under which rules. It is the same for every conversation. */
export class Lending {
  readonly #rules: HostRules;
  readonly #tools: Tool[];

  constructor(
    private readonly options: HostOptions,
    private readonly screen: Screen,
    private readonly activity: Activity,
    private readonly state: DiskState | undefined,
  ) {
    const { root, extraRoot = [], allowEnv, trust, acceptRemoteApprovals } = options;
    const prompts = screen.interactive ? promptsOn(screen) : undefined;
    this.#rules = {
      trust,
      rules: readRules(options),
      approve: prompts && this.#announced(prompts.approve),
      acceptRemoteApprovals,
    };
    this.#tools = osTools({ root, extraRoots: extraRoot, allowEnv, state, sandbox: hostSandbox(options) }).map(
      this.logged,
    );
    if (prompts) this.#tools.push(prompts.askUser);
  }

  readonly logged = (tool: Tool): Tool => loggedTool(tool, this.#rules, this.activity, this.#servesMany);

  /** The environment is described anew for each conversation, since the branch changes. */
  async listenOptions(): Promise<ListenOptions> {
    return { tools: this.#tools, info: await describeHost(this.options), ...this.#rules };
  }

  /** Logs the folders, the tools and the rules. */
  show(refused: Listener["refused"] = []): void {
    const { activity, options, state } = this;
    const { root, extraRoot = [], trust, acceptRemoteApprovals, tokenFile } = options;
    const lent = this.#tools.filter(({ name }) => !refused.some((tool) => tool.name === name));
    const folders = [root, ...extraRoot];
    activity.show("note", `Folders: ${folders.join(", ")}`);
    if (state) activity.show("note", `State: ${state.folder}`);
    activity.show("note", `Tools: ${lent.map(({ name }) => name).join(", ") || "none"}`);
    activity.show(trust === "full" ? "warning" : "note", `Trust: ${trust} (${TRUST_MEANINGS[trust]})`);
    if (options.sandbox)
      activity.show("note", `Sandbox: on, ${options.sandboxNetwork ? "with" : "without"} the network`);
    if (options.rules !== undefined) {
      const counts = RULE_LISTS.map((list) => `${this.#rules.rules?.[list]?.length ?? 0} ${list}`);
      activity.show("note", `Rules: ${counts.join(", ")} (${options.rules})`);
    }
    this.showRefused(refused);
    if (acceptRemoteApprovals) activity.show("warning", "Approvals that the server reports are trusted.");
    if (tokenFile !== undefined && below(folders, tokenFile) !== undefined)
      activity.show("warning", "The token file is in a lent folder, where a model can read it.");
    if (!this.screen.interactive) {
      const fate = acceptRemoteApprovals ? "must get it on another device" : "are denied";
      activity.show("warning", `No terminal: ask_user is not offered, and calls that need approval ${fate}.`);
    }
  }

  showRefused(refused: Listener["refused"]): void {
    for (const { name, reason } of refused) this.activity.show("warning", `The server did not take ${name}: ${reason}`);
  }

  get #servesMany(): boolean {
    return this.options.conversation === undefined;
  }

  /** A prompt does not name its conversation, so a host that serves many logs which one asks. */
  #announced(approve: Approve): Approve {
    if (!this.#servesMany) return approve;
    return (request, context) => {
      this.activity.show("note", `[${request.conversationId}] Needs approval: ${request.summary}`);
      return approve(request, context);
    };
  }
}
