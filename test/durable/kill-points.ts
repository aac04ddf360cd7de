import { askUserTool, defineTool, ToolError } from "toolferry/client";
import { expect } from "vitest";
import { person, probe } from "../support/approvals.js";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";

/** A turn that has been brought to the point where its server is to be killed. */
export interface Scene {
  /** Lets whatever is waiting on a client go on. */
  letGo?(): unknown;
  /** How often each thing has happened: runs, or prompts. */
  counts(): number[];
  /** The outcomes and the counts, if the clients resume and if they never do. */
  back: [unknown[], number[]];
  gone: [unknown[], number[]];
}

const MAYBE = "disconnected, ran: maybe";
const QUESTION = { questions: [{ question: "Which one?", options: [{ label: "a" }, { label: "b" }] }] };
const ANSWER = { answers: [{ selected: ["b"] }] };
const lengths =
  (...lists: unknown[][]) =>
  () =>
    lists.map((list) => list.length);
/** Where no client is left, whether the call waited for one is a matter of timing. */
const NOT_RUN = expect.stringMatching(/^(disconnected|unknown_tool|no_listener|cancelled), ran: no$/);
/** For what would be sent to another client, if there were one. */
const LOST = expect.stringMatching(/^(disconnected|no_listener), ran: maybe$/);

/** The store hangs at one step of a quick write. */
const hangingAt =
  (fault: object, gone: Scene["gone"]) =>
  async ({ listen, begin, hang }): Promise<Scene> => {
    const { tool, runs } = probe("write");
    await listen({ tools: [tool] });
    await hang(fault, () => begin("write"));
    return { counts: lengths(runs), back: [["done"], [1]], gone };
  };

/** A call waits for a person, who then gives `answer`. */
const asking =
  (where: "browser" | "host", name: string, host: object, answer: unknown, back: Scene["back"], gone: unknown) =>
  async ({ listen, begin }): Promise<Scene> => {
    const [{ tool, runs }, someone] = [probe(name), person()];
    await listen({ tools: [tool], ...host, ...(where === "host" && { approve: someone.approve }) });
    if (where === "browser") await listen({ approve: someone.approve });
    begin(name);
    const prompt = await someone.next();
    return { letGo: () => prompt.answer(answer), counts: lengths(someone.asked, runs), back, gone: [[gone], [1, 0]] };
  };

const ALLOWED: Scene["back"] = [["done"], [1, 1]];
const REFUSED: Scene["back"] = [["denied, ran: no"], [1, 0]];
const TAKES_REMOTE = { trust: "ask", acceptRemoteApprovals: true };

/** Each gets a conversation of its own, in which it can `listen`, `begin` a turn, and make the store `hang`. */
export const KILL_POINTS: Record<string, (stage: any) => Promise<Scene>> = {
  "claimed, with no ticket yet": hangingAt({ method: "swap", table: "open", skip: 1 }, [[NOT_RUN], [0]]),
  "its ticket recorded, but not sent": hangingAt({ method: "swap", table: "open", skip: 1, after: true }, [
    [MAYBE],
    [0],
  ]),
  "finished, but not recorded": hangingAt({ method: "swap", table: "calls" }, [[MAYBE], [1]]),
  "recorded, but not acknowledged": hangingAt({ method: "swap", table: "calls", after: true }, [["done"], [1]]),

  async preparing({ listen, begin }) {
    const prepares = [];
    const prepare = () => (prepares.length > 0 ? {} : new Promise((resolve) => prepares.push(resolve)));
    const [{ tool, runs }, someone] = [probe("guarded", { prepare }), person(true)];
    await listen({ tools: [tool] });
    await listen({ approve: someone.approve });
    begin("guarded");
    await until(() => expect(prepares).toHaveLength(1));
    const letGo = () => prepares[0]({});
    return { letGo, counts: lengths(someone.asked, runs), back: ALLOWED, gone: [[NOT_RUN], [0, 0]] };
  },

  "awaiting an approval": asking("browser", "guarded", {}, true, ALLOWED, NOT_RUN),
  "awaiting an approval that is refused": asking("browser", "guarded", {}, false, REFUSED, NOT_RUN),
  "awaiting an approval that the host wants": asking("browser", "write", TAKES_REMOTE, true, ALLOWED, NOT_RUN),
  "at the host's own prompt": asking("host", "write", { trust: "ask" }, true, ALLOWED, MAYBE),
  "at the host's own prompt, which refuses": asking("host", "write", { trust: "ask" }, false, REFUSED, MAYBE),
  "at a prompt that answers for the server too": asking("host", "guarded", { trust: "ask" }, true, ALLOWED, MAYBE),

  async "sent to a host that will want an approval"({ listen, begin, hang }) {
    const [{ tool, runs }, someone] = [probe("write"), person(true)];
    await listen({ tools: [tool], ...TAKES_REMOTE });
    await listen({ approve: someone.approve });
    await hang({ method: "swap", table: "open", skip: 2 }, () => begin("write"));
    return { counts: lengths(someone.asked, runs), back: ALLOWED, gone: [[MAYBE], [0, 0]] };
  },

  async "approved, but not forwarded"({ listen, begin, hang }) {
    const [{ tool, runs }, someone] = [probe("guarded"), person(true)];
    await listen({ tools: [tool] });
    await listen({ approve: someone.approve });
    await hang({ method: "swap", table: "open", skip: 3 }, () => begin("guarded"));
    return { counts: lengths(someone.asked, runs), back: ALLOWED, gone: [[NOT_RUN], [1, 0]] };
  },

  async "running, with a result that a hook hides"({ listen, begin }) {
    const { tool, runs, started } = heldTool("write");
    await listen({ tools: [tool] });
    begin("write");
    const run = await started();
    return {
      letGo: () => run.finish("a secret"),
      counts: lengths(runs),
      back: [["[hidden]"], [1]],
      gone: [[MAYBE], [1]],
    };
  },

  async "running, and about to throw"({ listen, begin }) {
    const { tool, runs, started } = heldTool("write");
    await listen({ tools: [tool] });
    begin("write");
    const run = await started();
    const letGo = () => run.fail(new Error("No such table."));
    return { letGo, counts: lengths(runs), back: [["tool_error, ran: yes"], [1]], gone: [[MAYBE], [1]] };
  },

  async "a question, open"({ listen, begin }) {
    const someone = person();
    await listen({ tools: [askUserTool(someone.approve)] });
    begin({ id: "a", name: "ask_user", args: QUESTION });
    const prompt = await someone.next();
    return {
      letGo: () => prompt.answer(ANSWER),
      counts: lengths(someone.asked),
      back: [[{ answers: [expect.objectContaining({ selected: ["b"] })] }], [1]],
      gone: [[LOST], [1]],
    };
  },

  async "a question that cannot be shown"({ listen, begin }) {
    const { tool, runs, started } = heldTool("pick", { interactive: true });
    await listen({ tools: [tool] });
    begin("pick");
    const run = await started();
    const letGo = () => run.fail(new Error("The window was closed."));
    return { letGo, counts: lengths(runs), back: [["tool_error, ran: yes"], [1]], gone: [[MAYBE], [1]] };
  },

  async "between two attempts"({ listen, begin }) {
    const tries = [];
    const run = () => {
      if (tries.push(0) === 1) throw new ToolError("Busy.", { code: "limit_reached", retryable: true });
      return "done";
    };
    await listen({ tools: [defineTool({ name: "write", run })] });
    begin("write");
    await until(() => expect(tries).toHaveLength(1));
    return { counts: lengths(tries), back: [["done"], [2]], gone: [[MAYBE], [1]] };
  },

  async "in its second attempt"({ listen, begin }) {
    const { tool, runs, started } = heldTool("write");
    await listen({ tools: [tool] });
    begin("write");
    (await started()).fail(new ToolError("Busy.", { code: "limit_reached", retryAfterMs: 1 }));
    const run = await started(2);
    return { letGo: () => run.finish("done"), counts: lengths(runs), back: [["done"], [2]], gone: [[MAYBE], [2]] };
  },

  async "in a server tool that writes"({ begin, serverRuns }) {
    begin("server_write");
    await until(() => expect(serverRuns()).toBe(1));
    const result: Scene["back"] = [["unavailable, ran: maybe"], [1]];
    return { counts: () => [serverRuns()], back: result, gone: result };
  },

  async "in a server tool that reads"({ begin, serverRuns }) {
    begin("server_read");
    await until(() => expect(serverRuns()).toBe(1));
    return { counts: () => [serverRuns()], back: [["served"], [2]], gone: [["served"], [2]] };
  },

  async "a batch: one finished, one running, two queued"({ listen, begin }) {
    const [first, second, third] = [probe("first"), heldTool("second"), probe("third")];
    await listen({ tools: [first.tool, second.tool, third.tool] });
    begin("first", "second", "third", "third");
    const run = await second.started();
    return {
      letGo() {
        expect(third.runs).toEqual([]);
        run.finish("second");
      },
      counts: lengths(first.runs, second.runs, third.runs),
      back: [
        ["done", "second", "done", "done"],
        [1, 1, 2],
      ],
      gone: [
        ["done", MAYBE, NOT_RUN, NOT_RUN],
        [1, 1, 0],
      ],
    };
  },

  async "a batch of reads that share one id"({ listen, begin }) {
    const { tool, runs, started } = heldTool("read", { effect: "read", input: { type: "object" } });
    await listen({ tools: [tool] });
    begin(...[1, 2, 3].map((n) => ({ id: "call_0", name: "read", args: { n } })));
    await started(3);
    return {
      letGo: () => runs.map(({ args, finish }) => finish(args.n)),
      counts: lengths(runs),
      back: [[1, 2, 3], [3]],
      gone: [[LOST, LOST, LOST], [3]],
    };
  },
};
