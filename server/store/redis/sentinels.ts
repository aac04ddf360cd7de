import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Address } from "./address.js";
import { Connection, type Locator, type Settings } from "./connection.js";

/** How often each Sentinel is asked. A primary that has been replaced may take writes for this long more. */
const POLL_MS = 250;

interface Claim {
  host: string;
  port: number;
  /** Sentinel counts failovers, so the highest epoch is the latest word. */
  epoch: number;
}

const sameServer = (a: Claim | undefined, b: Claim): boolean => a?.host === b.host && a.port === b.port;

/**
 * Follows which Redis is the primary. The driver's own Sentinel support believes the first Sentinel that answers, though
 * that one may be cut off with the old primary.
 */
export class Sentinels implements Locator {
  readonly label: string;
  readonly tried: Promise<unknown>;
  readonly #connections: Connection[];
  /** What each Sentinel said last. Only those that are connected count. */
  readonly #claims = new Map<Connection, Claim>();
  readonly #onMove = new Set<() => void>();
  readonly #closed = new AbortController();
  #primary: Claim | undefined;
  #onFound = (): void => {};

  /** @param access How to log in to the primary, whichever it is. */
  constructor(
    private readonly settings: Omit<Settings, "locator">,
    private readonly name: string,
    sentinels: readonly Address[],
    private readonly access: Omit<Address, "host" | "port">,
  ) {
    this.label = `Redis "${name}"`;
    const found = new Promise<void>((resolve) => (this.#onFound = resolve));
    this.#connections = sentinels.map((address) => {
      const connection: Connection = new Connection(
        { ...settings, locator: { label: "Sentinel", address } },
        (client) => this.#poll(connection, client).catch((error) => connection.drop(client, error)),
        (client) => this.#ask(connection, client),
      );
      return connection;
    });
    this.tried = Promise.race([found, Promise.all(this.#connections.map(({ tried }) => tried))]);
  }

  get address(): Address | undefined {
    if (!this.#primary) return undefined;
    const { host, port } = this.#primary;
    const { tls } = this.access;
    const servername = tls?.servername ?? (isIP(host) ? undefined : host);
    return { ...this.access, host, port, ...(tls && { tls: { ...tls, servername } }) };
  }

  get cause(): string {
    return `no Sentinel names a primary (${[...new Set(this.#connections.map(({ cause }) => cause))].join("; ")})`;
  }

  onMove(handler: () => void): void {
    this.#onMove.add(handler);
  }

  close(): void {
    this.#closed.abort();
    for (const connection of this.#connections) connection.close();
  }

  async #poll(connection: Connection, client: Redis): Promise<void> {
    while (client === connection.client) {
      await sleep(POLL_MS, undefined, { signal: this.#closed.signal });
      await connection.watch(client, this.#ask(connection, client), this.settings.timeoutMs);
      connection.worked();
    }
  }

  async #ask(connection: Connection, client: Redis): Promise<void> {
    // In the middle of a failover only the second command names the new primary. In this order, the epoch is never too new.
    const [fields, [host, port]] = (await Promise.all([
      client.call("sentinel", "master", this.name),
      client.call("sentinel", "get-master-addr-by-name", this.name),
    ])) as [string[], [string, string]];
    const claim = { host, port: Number(port), epoch: Number(fields[fields.indexOf("config-epoch") + 1]) };
    this.#claims.set(connection, claim);
    const before = this.#primary;
    if (before && claim.epoch <= before.epoch && !this.#allAgreeOn(claim)) return;
    this.#primary = claim;
    this.#onFound();
    if (before && !sameServer(before, claim)) for (const handler of this.#onMove) handler();
  }

  /** Sentinels that are set up afresh count from 0 again, and are believed once most are connected and none differs. */
  #allAgreeOn(claim: Claim): boolean {
    const connected = this.#connections.filter(({ client }) => client);
    const agrees = (each: Connection): boolean => {
      const said = this.#claims.get(each);
      return sameServer(said, claim) && said?.epoch === claim.epoch;
    };
    return connected.length > this.#connections.length / 2 && connected.every(agrees);
  }
}
