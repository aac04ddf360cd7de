// A host in a process of its own. It leaves in the way that its input names.
import { connect } from "../../../client/index.js";
import { shellTools } from "../../../client/os/shell/index.js";

const [url, root] = process.argv.slice(2);
const client = await connect({ url });
await client.listen("c1", { tools: shellTools({ root }), trust: "full" });

process.stdin.once("data", (way) => {
  if (String(way) === "exit") process.exit(0);
  if (String(way) === "throw") throw new Error("The host crashed.");
  process.stdin.destroy();
  void client.close();
});
