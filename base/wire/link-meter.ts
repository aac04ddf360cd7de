const KiB = 1024;

/** About what TCP itself sends in its first two round trips. */
const FIRST_WINDOW_BYTES = 32 * KiB;
const MIN_WINDOW_BYTES = 8 * KiB;
/** Enough for a gigabit over 100 ms. */
const MAX_WINDOW_BYTES = 16 * KiB * KiB;
/** How long pieces may queue in the network, and so how long they hold up a small frame. */
const QUEUE_MS = 100;
/** Above 16 MB/s, deflating takes about as long as it saves. */
const FAST_BYTES_PER_MS = 16_000;
/** An acknowledgement this prompt comes from a nearby peer that is not kept waiting by the link. */
const PROMPT_MS = 15;
/** A handshake this short may have been on loopback, between processes that were still warming up. */
const NEAR_HANDSHAKE_MS = 40;
/** Acknowledgements this close together were read in one go. */
const BUNCHED_MS = 5;
/** A slow link may also deliver in bursts, so a bunch that comes later than this does not widen the window. */
const MAX_BUNCH_DELAY_MS = 250;
/** A measurement older than this no longer says how fast the link is. */
const FRESH_MS = 1000;

interface InFlight {
  sentAt: number;
  /** The bytes that had been acknowledged when this piece was sent, and since when the rest had been on their way. */
  deliveredBefore: number;
  since: number;
  /** The bytes that had been sent, this piece included. */
  end: number;
}

/**
 * Measures a link by the acknowledgements of pieces, and sizes the window: how many bytes may be unacknowledged. The
 * socket's own buffer cannot tell, because the kernel takes megabytes at once whatever the link's rate.
 */
export class LinkMeter {
  window = FIRST_WINDOW_BYTES;
  readonly #inFlight: InFlight[] = [];
  #sent = 0;
  #delivered = 0;
  #deliveredAt = 0;
  #acknowledged = 0;
  #acknowledgedAt = -Infinity;
  /** The best rate since a piece was last late, in bytes a millisecond. */
  #rate = 0;
  /** The time that a piece takes to be acknowledged when it meets no queue. */
  #roundTripMs = Infinity;
  #lastDelayMs = Infinity;
  /** The acknowledgements that are arriving in a bunch: the bytes delivered and sent before it, and its pieces so far. */
  #bunch = { delivered: 0, sent: 0, pieces: 0 };
  /** Whether the peer may be so near that it is worth waiting for a first measurement. */
  readonly near: boolean;

  constructor(handshakeMs: number) {
    this.near = handshakeMs < NEAR_HANDSHAKE_MS;
  }

  get measured(): boolean {
    return this.#acknowledged > 0;
  }

  get unused(): boolean {
    return this.#sent === 0;
  }

  get hasRoom(): boolean {
    return this.#sent - this.#delivered < this.window;
  }

  /** Whether the link is slow enough for compression to pay, or has not been measured yet. */
  get slow(): boolean {
    return this.#rate < FAST_BYTES_PER_MS && this.#lastDelayMs > PROMPT_MS;
  }

  /** Whether the link has just been seen to carry this many bytes in no time. */
  carriesAtOnce(bytes: number): boolean {
    return bytes <= this.window && this.#rate >= FAST_BYTES_PER_MS && this.#fresh;
  }

  sent(bytes: number): void {
    if (this.#inFlight.length === 0 && this.measured && !this.#fresh) {
      // The link may have become slower while it was not measured.
      this.window = Math.min(this.window, Math.max(FIRST_WINDOW_BYTES, 2 * this.#rate * this.#roundTripMs));
    }
    this.#sent += bytes;
    const sentAt = performance.now();
    if (this.#inFlight.length === 0) this.#deliveredAt = sentAt;
    this.#inFlight.push({ sentAt, deliveredBefore: this.#delivered, since: this.#deliveredAt, end: this.#sent });
  }

  /** The peer has read this many pieces from the socket in all. */
  acknowledged(pieces: number): void {
    const arrived = this.#inFlight.splice(0, pieces - this.#acknowledged);
    const piece = arrived.at(-1);
    if (!piece) return;
    const bytes = piece.end - this.#delivered;
    if (performance.now() - this.#acknowledgedAt > BUNCHED_MS) {
      this.#bunch = { delivered: this.#delivered, sent: this.#sent, pieces: 0 };
    }
    this.#acknowledged += arrived.length;
    this.#delivered = piece.end;
    this.#acknowledgedAt = this.#deliveredAt = performance.now();
    const delay = Math.max(this.#acknowledgedAt - piece.sentAt, 0.01);
    this.#lastDelayMs = delay;
    // A delay that the smallest window does not cure is not of our making, so it counts as the link's own.
    this.#roundTripMs = this.window > MIN_WINDOW_BYTES ? Math.min(this.#roundTripMs, delay) : delay;
    const allowedMs = this.#roundTripMs + Math.max(QUEUE_MS, this.#roundTripMs / 2);
    const rate = (piece.end - piece.deliveredBefore) / (delay + piece.sentAt - piece.since);
    if (delay > allowedMs) {
      this.#rate = rate;
      this.window = Math.max(MIN_WINDOW_BYTES, Math.min(this.window, rate * allowedMs));
    } else {
      this.#rate = Math.max(this.#rate, rate);
      // At most fourfold in a round trip, since a link may let a short burst through faster than it can keep up.
      this.window = Math.max(this.window, Math.min(rate * allowedMs, this.window + 3 * bytes, MAX_WINDOW_BYTES));
    }
    this.#noteBunch(arrived.length, bytes);
  }

  /**
   * A slow link spaces acknowledgements out. If all that was in flight is acknowledged at once, the delay came from a
   * busy event loop at one end while the link stood idle, and a narrow window would only add turns of that loop.
   */
  #noteBunch(pieces: number, bytes: number): void {
    const { delivered, sent } = this.#bunch;
    this.#bunch.pieces += pieces;
    if (this.#bunch.pieces < 3 || this.#delivered < sent || this.#delivered - bytes >= sent) return;
    if (this.#lastDelayMs > MAX_BUNCH_DELAY_MS) return;
    this.window = Math.max(this.window, Math.min(2 * (sent - delivered), MAX_WINDOW_BYTES));
  }

  get #fresh(): boolean {
    return performance.now() - this.#acknowledgedAt < FRESH_MS;
  }
}
