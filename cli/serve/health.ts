import { describeThrown } from "../../protocol/errors.js";
import { jsonResponse } from "../../server/adapters/http/refusal.js";
import type { Store } from "../../server/store/store.js";

/** Whether a load balancer should send work here. */
export class Health {
  draining = false;
  /** Why the store last failed a probe. It is for the operator, and never goes into a response. */
  cause = "";
  #probe: Promise<boolean> | undefined;

  constructor(private readonly store: Store) {}

  /** Probes the store. The routes that call this need no token, so concurrent callers share one read. */
  storeIsUp(): Promise<boolean> {
    this.#probe ??= this.#read().finally(() => {
      this.#probe = undefined;
    });
    return this.#probe;
  }

  async response(): Promise<Response> {
    const up = !this.draining && (await this.storeIsUp());
    const status = this.draining ? "draining" : up ? "ok" : "store_down";
    return jsonResponse(JSON.stringify({ status }), status === "ok" ? 200 : 503);
  }

  async #read(): Promise<boolean> {
    try {
      await this.store.get({ table: "counters", scope: "health", key: "probe" });
      return true;
    } catch (error) {
      this.cause = describeThrown(error);
      return false;
    }
  }
}
