// The laptop's app, which main.ts starts. It lends one folder to every chat that it is invited to.
import { createConnection, type Socket, type TcpNetConnectOpts } from "node:net";
import { join } from "node:path";
import { connect, type Tool } from "toolferry/client";
import { describeEnvironment, diskState, osTools } from "toolferry/os";

const [url = "", home = "", crashAfterEdit] = process.argv.slice(2);
const root = join(home, "site");
console.log("[laptop] Started.");

let socket: Socket | undefined;
const state = diskState(join(home, "state"));
const client = await connect({
  url,
  token: process.env.TOOLFERRY_TOKEN,
  state,
  // Only for the staged crash below, which needs the socket.
  socketOptions: {
    createConnection: ({ port, host }: TcpNetConnectOpts) => (socket = createConnection({ port, host })),
  },
});

const tools = osTools({ root, state }).map((tool) => (tool.name === "edit" ? withStagedCrash(tool) : tool));
await client.standBy({
  name: "laptop",
  info: await describeEnvironment({ root }),
  // The laptop has no prompt. Without acceptRemoteApprovals its own rules would refuse every edit.
  join: () => ({ tools, acceptRemoteApprovals: true }),
});
process.on("disconnect", () => void client.close());

/** Stages the worst moment to die: the edit is made, and the network goes before its result can be sent. */
function withStagedCrash(edit: Tool): Tool {
  const run: Tool["run"] = async (args, context) => {
    console.log("[laptop] Editing config.ini.");
    const result = await edit.run(args, context);
    if (crashAfterEdit) {
      client.on("state", () => process.kill(process.pid, "SIGKILL"));
      socket?.destroy();
    }
    return result;
  };
  return { ...edit, run };
}
