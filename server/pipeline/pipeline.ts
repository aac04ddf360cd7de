import type { ClientFrame } from "../../protocol/frames.js";
import type { Failure } from "../../protocol/outcome.js";
import { readArguments } from "../hook/arguments.js";
import type { Call } from "../hook/call.js";
import type { Hub } from "../hook/hub.js";
import type { Listener } from "../hook/listener.js";
import { fail } from "../hook/outcomes.js";
import type { Run } from "../hook/pending.js";
import { resolveName } from "./offer.js";
import { createTurnRecords, record } from "./record.js";
import { runOnServer } from "./run-on-server.js";
import { chain } from "./stage.js";
import { checkArguments, validate } from "./validate.js";

/** The one way that every call takes. */
export class Pipeline {
  readonly run: Run;
  readonly #records = createTurnRecords();
  readonly #closed = new AbortController();

  constructor(private readonly hub: Hub) {
    this.run = chain(
      [record(this.#records), resolveName(hub), validate(hub.limits), runOnServer(hub, this.#closed.signal)],
      (call) => hub.forwarder.forward(call),
    );
  }

  waiting(_call: Call): void {}

  /** Arguments that a person changed are checked like the model's. */
  async approved(call: Call, _by: Listener, { args }: ClientFrame<"ToolStatus">): Promise<Failure | undefined> {
    if (args === undefined) return undefined;
    const read = readArguments(args, this.hub.limits);
    if (read.problem) return fail(call, read.problem.code, read.problem.message);
    call.args = read.args;
    return checkArguments(call, this.hub.limits);
  }

  close(): void {
    this.#closed.abort();
    this.#records.clear();
  }
}
