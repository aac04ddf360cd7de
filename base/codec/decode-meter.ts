import { overLimit, type WireLimits } from "../../protocol/limits.js";
import { DecodeError } from "./codec.js";

const MIN_DEPTH_CAP = 10_000;
const MIN_SPARE_ITEMS = 65_536;

/**
 * What decoding one message may cost. It is well above the limits on one value, so that a value which is
 * merely over those fails alone instead of taking the connection with it.
 */
export class DecodeMeter {
  readonly depth: number;
  /** Array items and object properties still allowed. */
  items: number;

  constructor(private readonly limits: WireLimits) {
    this.depth = Math.max(MIN_DEPTH_CAP, 2 * limits.maxDepth);
    // `sizeOf` counts at least four bytes an item, so a batch that it puts within maxMessageBytes always fits.
    this.items = limits.maxValueItems + Math.max(MIN_SPARE_ITEMS, Math.floor(limits.maxMessageBytes / 4));
  }

  /**
   * Accounts for `items` more, found inside `depth` arrays and objects.
   * @throws DecodeError
   */
  spend(items: number, depth: number): void {
    this.items -= items;
    if (depth > this.depth) throw new DecodeError(overLimit("the message's nesting", "maxDepth", this.limits), true);
    if (this.items < 0) {
      throw new DecodeError(overLimit("the message's number of items", "maxValueItems", this.limits), true);
    }
  }
}
