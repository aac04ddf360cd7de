// With TEST_LAG_MS, every socket in a test's process delivers its input that much later, in order. A test that
// assumes that a frame has arrived, and would fail only now and then, then fails every time.
import { Socket } from "node:net";
import { Readable } from "node:stream";

const lagMs = Number(process.env.TEST_LAG_MS);
const realSetTimeout = setTimeout;

Socket.prototype.push = function (this: Socket, chunk, encoding) {
  if (!this.remotePort) return Readable.prototype.push.call(this, chunk, encoding);
  realSetTimeout(() => {
    if (this.destroyed) return;
    Readable.prototype.push.call(this, chunk, encoding);
    // Node does the same at the end of input, so that a socket which nobody reads still closes.
    if (chunk === null) this.read(0);
  }, lagMs);
  // A socket that is paused must still push back on its sender.
  return !this.isPaused();
};
