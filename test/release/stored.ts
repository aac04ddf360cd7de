// What the release was doing when it left the stores in 0.1.0/. make/stores.ts acts it out, so none of it can change.
export const SERVER_OPTIONS = {
  secret: "a fixture's secret, of no value..",
  resumeWindowMs: 600_000,
  policy: { ask: ["guarded", "deploy", "publish"], taint: true },
  guards: { budget: { perConversation: 8, perTurn: 6 } },
};

const callsOf = (...names: string[]) => names.map((name, i) => ({ id: `call_${i + 1}`, name, args: { n: i + 1 } }));

/** Each conversation's calls, dispatched as the turn `t1`. */
export const TURNS = {
  /** Four had finished, `migrate` was running on the laptop, and the last was queued behind it. */
  main: callsOf("guarded", "payroll", "screenshot", "broken", "migrate", "guarded"),
  /** `guarded` got a standing grant, which was revoked. Then `deploy` got one, and `publish` was refused. */
  grants: callsOf("guarded", "deploy", "publish"),
  /** Waiting for the laptop's preview. */
  preparing: callsOf("deploy"),
  /** Waiting for the approval of the laptop's user. */
  approving: callsOf("deploy"),
  /** Running on the laptop for the sub-agent `helper`. */
  delegated: callsOf("migrate"),
  /** Running in a server tool. */
  serving: callsOf("archive"),
  /** Left running by an earlier server that closed. Its result came while no dispatch waited. */
  answered: callsOf("migrate"),
  /** Left running by the same server, and then cancelled. */
  cancelled: callsOf("migrate"),
};

/** A conversation that read internal data. Its id holds each kind of character that the stores escape. */
export const ODD_ID = "żółć {a}:100%\u0000\ud800";
