// A client in a process of its own: `host.ts URL CLOCK_OFFSET_MS`. It closes when its standard input ends.
import { connect, defineTool } from "toolferry/client";

const [url, offset] = process.argv.slice(2);
const [wall, monotonic] = [Date.now, performance.now.bind(performance)];
let slept = 0;
Date.now = () => wall() + Number(offset);
performance.now = () => monotonic() - slept;

const runs = [];
const tools = [
  defineTool({ name: "write", input: { type: "object" }, run: ({ n }) => runs.push(n) && runs }),
  defineTool({
    name: "sleep",
    // As on a laptop whose lid is closed: no code runs, and the monotonic clock stands still.
    run() {
      setTimeout(() => {
        const before = monotonic();
        process.kill(process.pid, "SIGSTOP");
        slept += monotonic() - before;
      });
    },
  }),
];
const client = await connect({ url });
await client.listen("c1", { tools, name: "laptop" });
process.stdin.on("end", () => client.close()).resume();
