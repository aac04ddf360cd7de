import type { Hub } from "../hook/hub.js";
import type { Run } from "../hook/pending.js";
import { resolveName } from "./offer.js";
import { createTurnRecords, record } from "./record.js";
import { runOnServer } from "./run-on-server.js";
import { chain } from "./stage.js";
import { validate } from "./validate.js";

/** The one way that every call takes. */
export class Pipeline {
  readonly run: Run;
  readonly #records = createTurnRecords();
  readonly #closed = new AbortController();

  constructor(hub: Hub) {
    this.run = chain(
      [record(this.#records), resolveName(hub), validate, runOnServer(hub, this.#closed.signal)],
      (call) => hub.forwarder.forward(call),
    );
  }

  close(): void {
    this.#closed.abort();
    this.#records.clear();
  }
}
