import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { onTestFinished, TestRunner } from "vitest";

/**
 * A loopback port that no other test gets before this test ends (outside a test, before the process ends), even while
 * nothing listens there. A server that stops while clients still dial it needs such a port: the system could give a
 * port of its own choice to another test's server, which those clients would then join.
 */
export async function reservePort(): Promise<number> {
  for (;;) {
    // Below the ports that Linux, macOS and Windows choose themselves.
    const port = randomInt(20_000, 32_000);
    // The UDP port of the same number is the lock between processes.
    const lock = createSocket("udp4").unref();
    try {
      await once(lock.bind(port, "127.0.0.1"), "listening");
      const probe = createServer().listen(port, "127.0.0.1");
      await once(probe, "listening");
      await once(probe.close(), "close");
    } catch (error) {
      lock.close();
      if (error.code === "EADDRINUSE") continue;
      throw error;
    }
    if (TestRunner.getCurrentTest()) onTestFinished(() => void lock.close());
    return port;
  }
}
