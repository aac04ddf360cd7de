// A host with a sandbox, in a process of its own. It closes its client when its stdin ends.
import { connect } from "toolferry/client";
import { osTools } from "toolferry/os";

const [url, root] = process.argv.slice(2);
const client = await connect({ url, reconnect: false });
await client.listen("c1", { tools: osTools({ root, sandbox: true }), trust: "full" });
process.stdin.resume().on("end", () => client.close());
