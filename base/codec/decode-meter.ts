import { overLimit, type WireLimits } from "../../protocol/limits.js";
import { DecodeError } from "./codec.js";

const MIN_DEPTH_CAP = 10_000;
const MIN_SPARE_ITEMS = 65_536;

/**
 * Bounds the nesting and the items of one message while it is decoded. The bounds are well above the limits on one
 * value, so that a value which is merely over those limits fails alone instead of closing the connection.
 */
export class DecodeMeter {
  readonly depth: number;
  /** Array items and object properties still allowed. */
  items: number;
  /** The most keys in one object. A value with more is not built, and fails alone. */
  readonly keys: number;

  constructor(readonly limits: WireLimits) {
    this.keys = limits.maxObjectKeys ?? Infinity;
    this.depth = Math.max(MIN_DEPTH_CAP, 2 * limits.maxDepth);
    // `sizeOf` counts at least four bytes an item, so frames that it measures as within maxMessageBytes always pass.
    this.items = limits.maxValueItems + Math.max(MIN_SPARE_ITEMS, Math.floor(limits.maxMessageBytes / 4));
  }

  /**
   * Counts `items` more items, found inside `depth` levels of arrays and objects.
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
