import { describeThrown } from "../../../../protocol/errors.js";
import { distrustFolder } from "../../../process/trusted-path.js";
import { Roots } from "../../files/roots.js";
import type { Surroundings } from "../analyser/state-tracker.js";
import type { Argv, Launch } from "../launch.js";
import { notStarted } from "../launch-checks.js";
import { Supervisor } from "../supervisor.js";
import { openBubblewrap } from "./bubblewrap.js";
import type { Enclosure } from "./enclosure.js";
import { type Layout, Surveyor } from "./layout.js";
import { TEMPORARY } from "./mounts.js";
import { stoppedNote, undoneNote } from "./notes.js";
import type { SandboxSettings } from "./options.js";
import { dropPrevented } from "./prevented.js";
import { probe } from "./probe.js";
import { Tripwire } from "./tripwire.js";
import { openWrapped } from "./wrapped.js";

/** Variables that lead to the person's agents and desktop, which a confined command cannot reach. */
const HOST_SERVICES = { SSH_AUTH_SOCK: undefined, DBUS_SESSION_BUS_ADDRESS: undefined, XDG_RUNTIME_DIR: undefined };

/** A command before it is confined. */
export interface Unconfined {
  /** As the model gave it. */
  source: string;
  /** Starts with the bash to run. */
  argv: Argv;
  cwd: string;
  hostEnv: NodeJS.ProcessEnv;
  /** The model's variables. */
  callEnv: Record<string, string>;
  tty: boolean;
}

/** What one listener's confined commands share. */
interface Session {
  enclosure: Promise<Enclosure> | undefined;
  tripwire: Tripwire;
}

/** Confines the commands of one set of tools. */
export class Sandbox {
  /** The roots with the `writable` folders. */
  readonly #writable: Roots;
  readonly #surveyor: Surveyor;
  readonly #sessions = new WeakMap<AbortSignal, Session>();
  #probed: Promise<void> | undefined;

  constructor(
    roots: Roots,
    private readonly settings: SandboxSettings,
  ) {
    this.#writable = new Roots(roots.main, [...roots.folders.slice(1), ...settings.writable]);
    this.#surveyor = new Surveyor(this.#writable.folders, settings);
    for (const folder of this.#writable.folders) distrustFolder(folder);
  }

  /** Why the sandbox does not hold, if it does not. A probe that has passed is not repeated. */
  async problem(bash: string, hostEnv: NodeJS.ProcessEnv): Promise<string | undefined> {
    this.#probed ??= this.#surveyor
      .survey()
      .then((layout) => probe(layout, bash, hostEnv, (tried) => this.#open(tried, bash)));
    try {
      await this.#probed;
      return undefined;
    } catch (thrown) {
      this.#probed = undefined;
      return describeThrown(thrown);
    }
  }

  /** @throws ToolError unless the sandbox holds. */
  async require(bash: string, hostEnv: NodeJS.ProcessEnv): Promise<void> {
    const problem = await this.problem(bash, hostEnv);
    if (problem !== undefined) throw refusal(problem);
  }

  /** How the analyser is to see a confined command. */
  surround({ cwd, env }: Surroundings, callEnv: Record<string, string>): Surroundings {
    return {
      cwd,
      env: { ...env, TMPDIR: TEMPORARY, ...callEnv },
      roots: this.#writable,
      dropPrevented: async (findings) => {
        if (findings.paths.size + findings.placements.size > 0)
          await dropPrevented(findings, await this.#surveyor.survey());
      },
    };
  }

  /** @param listenerSignal Must not have fired. */
  async confine(
    command: Unconfined,
    listenerSignal: AbortSignal,
  ): Promise<Pick<Launch, "argv" | "cwd" | "env" | "notes">> {
    const { source, argv, cwd, hostEnv, callEnv, tty } = command;
    const session = this.#sessionOf(listenerSignal);
    try {
      session.tripwire.check();
      const layout = await this.#surveyor.survey();
      listenerSignal.throwIfAborted();
      session.tripwire.add(layout.watched);
      const enclosure = await this.#enclosureFor(session, layout, argv[0]);
      // The model's variables are set inside, since one such as LD_PRELOAD would run code in the confining program.
      const variables = Object.entries(callEnv).map(([name, value]) => `${name}=${value}`);
      const inner: Argv = variables.length > 0 ? ["/usr/bin/env", ...variables, ...argv] : argv;
      const env = { ...hostEnv, ...HOST_SERVICES, TMPDIR: enclosure.temporary };
      return {
        ...(await enclosure.confine({ argv: inner, cwd, env }, layout, tty)),
        notes: (shown, exitCode) => [
          ...session.tripwire.takeUndone().map(undoneNote),
          ...stoppedNote(source, shown, exitCode, layout),
        ],
      };
    } catch (thrown) {
      throw refusal(describeThrown(thrown));
    }
  }

  #sessionOf(listenerSignal: AbortSignal): Session {
    const existing = this.#sessions.get(listenerSignal);
    if (existing) return existing;
    const session: Session = { enclosure: undefined, tripwire: new Tripwire() };
    this.#sessions.set(listenerSignal, session);
    Supervisor.of(listenerSignal).afterClose(async () => {
      (await session.enclosure?.catch(() => undefined))?.close();
      session.tripwire.close();
    });
    return session;
  }

  /** Calls take turns here, so that those which come together share one enclosure. */
  #enclosureFor(session: Session, layout: Layout, bash: string): Promise<Enclosure> {
    const earlier = Promise.resolve(session.enclosure).catch(() => undefined);
    session.enclosure = earlier.then((enclosure) => {
      if (enclosure?.serves(layout)) return enclosure;
      enclosure?.close();
      return this.#open(layout, bash);
    });
    return session.enclosure;
  }

  async #open(layout: Layout, bash: string): Promise<Enclosure> {
    return this.settings.wrap ? openWrapped(this.settings.wrap, bash) : openBubblewrap(layout, bash);
  }
}

const refusal = (problem: string) =>
  notStarted(`No command can run: this host requires a sandbox, which does not hold: ${problem}. Tell the user.`, {
    category: "no_sandbox",
  });
