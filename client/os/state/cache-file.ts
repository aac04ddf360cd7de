import type { ToolferryError } from "../../../protocol/errors.js";
import type { RecordFile } from "./record-file.js";

/** The parts of a key. */
export type CacheKey = readonly string[];

/**
 * A file of what is safe to forget, such as grants: the cost is only another question. A failure is reported and not
 * thrown, since the change that was to be noted has been made by then.
 */
export class CacheFile {
  constructor(
    private readonly file: RecordFile,
    private readonly report: (error: ToolferryError) => void,
  ) {}

  /** In the order of their last writes, oldest first. */
  keys(): CacheKey[] {
    return this.file.keys().map((key) => JSON.parse(key));
  }

  get(key: CacheKey): unknown {
    return this.#attempt(() => this.file.get(JSON.stringify(key)));
  }

  /** If the new value cannot be written, the old one is deleted, so that nothing outdated is found later. */
  set(key: CacheKey, value: unknown): void {
    const written = this.#attempt(() => {
      this.file.set(JSON.stringify(key), value);
      return true;
    });
    if (!written) this.delete(key);
  }

  delete(key: CacheKey): void {
    this.#attempt(() => this.file.delete(JSON.stringify(key)));
  }

  #attempt<Result>(task: () => Result): Result | undefined {
    try {
      return task();
    } catch (error) {
      return void this.report(error as ToolferryError);
    }
  }
}
