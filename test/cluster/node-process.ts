// One node of a cluster, which dispatches what its parent sends it.
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";

const { store, port, ...options } = JSON.parse(process.argv[2]);
const server = createToolServer({ ...options, store: redisStore(store) });
process.on("disconnect", () => server.close());
process.on("message", async ({ number, conversationId, call, options }) => {
  process.send({ number, outcome: await server.conversation(conversationId).dispatch(call, options) });
});
process.send(await server.listen({ port }));
