/**
 * A peer answers each beat at once, so two whole beats of silence after the one that its last answer fell in make
 * three since that answer: 45 s at the default of 15 s.
 */
const SILENT_BEATS = 2;

export interface HeartbeatOwner {
  /** Any number that grows while the peer is alive. */
  readonly signsOfLife: number;
  beat(): void;
  dead(): void;
}

/**
 * Finds a half-open socket. It counts beats rather than time: after a sleep or a stalled event loop only one beat
 * fires, and what arrived meanwhile is read before the next.
 */
export function startHeartbeat(intervalMs: number, owner: HeartbeatOwner): ReturnType<typeof setInterval> {
  let last = -1;
  let silent = 0;
  return setInterval(() => {
    silent = owner.signsOfLife === last ? silent + 1 : 0;
    last = owner.signsOfLife;
    if (silent >= SILENT_BEATS) owner.dead();
    else owner.beat();
  }, intervalMs);
}
