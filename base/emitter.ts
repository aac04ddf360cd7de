import { unknownName } from "./options.js";

type Handler<Event> = (event: Event) => unknown;

/** Typed events. A handler that throws or rejects is reported, and disturbs neither other handlers nor the emitter. */
export class Emitter<Events> {
  // Made on first use. Each list is replaced rather than changed, so that a handler may unsubscribe during an emit.
  #handlers: { [Name in keyof Events]?: Handler<Events[Name]>[] } | undefined;
  readonly #names: object;

  /** @internal */
  constructor(names: Record<keyof Events, true>) {
    this.#names = names;
  }

  /** Calls `handler` on each such event, until the function that this returns is called. */
  on<Name extends keyof Events>(name: Name, handler: Handler<Events[Name]>): () => void {
    this.#check(name, handler);
    this.#handlers ??= {};
    this.#handlers[name] = [...(this.#handlers[name] ?? []), handler];
    return () => this.off(name, handler);
  }

  /** Calls `handler` on the next such event only. */
  once<Name extends keyof Events>(name: Name, handler: Handler<Events[Name]>): () => void {
    this.#check(name, handler);
    const off = this.on(name, (event) => {
      off();
      return handler(event);
    });
    return off;
  }

  /** Removes a handler that was given to `on`. */
  off<Name extends keyof Events>(name: Name, handler: Handler<Events[Name]>): void {
    const handlers = this.#handlers?.[name];
    if (!this.#handlers || !handlers) return;
    const index = handlers.indexOf(handler);
    const rest = handlers.filter((_, i) => i !== index);
    this.#handlers[name] = rest.length > 0 ? rest : undefined;
  }

  /** @internal */
  has(name: keyof Events): boolean {
    return this.#handlers?.[name] !== undefined;
  }

  /** @internal */
  emit<Name extends keyof Events>(name: Name, event: Events[Name]): void {
    for (const handler of this.#handlers?.[name] ?? []) {
      callSafely(handler, event, (error) => this.handlerFailed(String(name), error));
    }
  }

  /** @internal */
  protected handlerFailed(name: string, error: unknown): void {
    console.error(`toolferry: a "${name}" handler failed:`, error);
  }

  /** Refuses a misspelt event name, whose handler would silently never be called. */
  #check(name: PropertyKey, handler: unknown): void {
    if (!Object.hasOwn(this.#names, name)) throw unknownName("on", "event", String(name), Object.keys(this.#names));
    if (typeof handler !== "function") throw new TypeError(`The handler of "${String(name)}" must be a function.`);
  }
}

/** Calls the application's callback, and passes whatever it throws or rejects with to `report`. */
export function callSafely<T>(callback: (value: T) => unknown, value: T, report: (error: unknown) => void): void {
  try {
    const returned = callback(value);
    if (returned instanceof Promise) returned.catch(report);
  } catch (error) {
    report(error);
  }
}
