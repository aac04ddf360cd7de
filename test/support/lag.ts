// With TEST_LAG_MS, every socket in a test's process delivers its input that much later, in order. A test that
// assumes that a frame has arrived, and would fail only now and then, then fails every time.
import { Socket } from "node:net";
import { Readable } from "node:stream";
import { setTimeout } from "node:timers";

const lagMs = Number(process.env.TEST_LAG_MS);

Socket.prototype.push = function (this: Socket, chunk, encoding) {
  if (!this.remotePort) return Readable.prototype.push.call(this, chunk, encoding);
  setTimeout(() => Readable.prototype.push.call(this, chunk, encoding), lagMs);
  return true;
};
