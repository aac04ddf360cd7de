/**
 * A peer is dead after this many whole intervals of silence. It answers each beat at once, so that is about three
 * intervals after its last answer: 45 s at the default of 15 s.
 */
const SILENT_BEATS = 2;

export interface HeartbeatOwner {
  /** Any number that grows while the peer is alive. */
  readonly signsOfLife: number;
  beat(): void;
  dead(): void;
}

/**
 * Detects a half-open socket. It counts intervals rather than time: after a system sleep or a stalled event loop the
 * timer fires only once, and whatever arrived meanwhile is read before it fires again.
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
