// The application under test. Run as a process, it takes its config as JSON and is driven over IPC.
import { appendFileSync } from "node:fs";
import { redisStore } from "toolferry/redis";
import { createToolServer, defineTool } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";

/** Which operations of the store to spoil: they `fail` or `hang`, without taking effect or `after` they have. */
export interface Fault {
  how: "fail" | "hang";
  after?: boolean;
  method?: string;
  table?: string;
  scope?: string;
  /** Lets this many through first. */
  skip?: number;
}

function spoilable(store) {
  const state = { faults: [] as Fault[], hit: new Set<string>() };
  const wrapped = { ...store };
  for (const method of ["get", "set", "swap", "increment", "delete", "list"]) {
    wrapped[method] = async (...args) => {
      const seen = { method, ...(method === "list" ? { table: args[0], scope: args[1] } : args[0]) };
      const fault = state.faults.find((each) =>
        ["method", "table", "scope"].every((field) => each[field] === undefined || each[field] === seen[field]),
      );
      if (!fault || (fault.skip && fault.skip--)) return store[method](...args);
      if (fault.after) await store[method](...args);
      state.hit.add(seen.scope);
      return fault.how === "hang" ? new Promise(() => {}) : Promise.reject(new Error("The disk is on fire."));
    };
  }
  return { wrapped, state };
}

/** They note each run in the file `runs`. With `hang`, a run never ends. */
function serverTools({ runs, hang }: any) {
  const run = (_, { conversationId }) => {
    appendFileSync(runs, `${conversationId}\n`);
    return hang ? new Promise(() => {}) : "served";
  };
  const delegate = (_, { conversation }) => conversation.dispatch({ id: "inner", name: "write" }, { turnId: "own" });
  return [
    defineTool({ name: "server_write", run }),
    defineTool({ name: "server_read", effect: "read", run }),
    defineTool({ name: "delegate", run: delegate }),
  ];
}

const HOOKS = {
  beforeCall: ({ name }) => (name === "patient" ? { timeoutMs: 600_000 } : undefined),
  afterCall: (_, { output }) => (output === "a secret" ? { output: "[hidden]" } : undefined),
};

export async function startApp(config: any) {
  const store = config.store.url ? redisStore({ timeoutMs: 20_000, ...config.store }) : sqliteStore(config.store);
  const { wrapped, state } = spoilable(store);
  const server = createToolServer({
    store: wrapped,
    resumeWindowMs: 60_000,
    policy: { ask: ["guarded"], taint: true },
    hooks: HOOKS,
    tools: serverTools(config),
    ...config.options,
  });
  const { port } = await server.listen({ port: config.port });
  const handle = (id, childId) => (childId ? server.conversation(id).child({ id: childId }) : server.conversation(id));
  return {
    port: () => port,
    dispatch: (id, calls, { childId, ...options }: any = { turnId: "t1" }) =>
      handle(id, childId).dispatchBatch(calls, options),
    conversation: (id, method, ...args) => server.conversation(id)[method](...args),
    server: (method, ...args) => server[method](...args),
    store: (method, ...args) => store[method](...args),
    spoil: (fault: Fault) => void state.faults.push(fault),
    mend: () => void state.faults.splice(0),
    spoilt: (scope) => state.hit.has(scope),
  };
}

if (process.argv[2] === "--serve") {
  const app = startApp(JSON.parse(process.argv[3]));
  process.on("disconnect", () => process.exit());
  process.on("message", async ({ id, method, args }) =>
    process.send({ id, result: await (await app)[method](...args) }),
  );
}
