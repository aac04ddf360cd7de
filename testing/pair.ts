import { checkKeys } from "../base/options.js";
import { Client, type ConnectOptions } from "../client/client.js";
import type { Listener, ListenOptions } from "../client/listener.js";
import type { Conversation } from "../server/conversation.js";
import type { ToolServerOptions } from "../server/options.js";
import { createToolServer, type ToolServer } from "../server/tool-server.js";
import { Network } from "./network.js";

const CLIENT_KEYS = ["tools", "listen", "conversationId", "client"];

/** One client of a test pair. Everything is optional. */
export interface TestClientOptions {
  /** The tools that the client lends to the conversation. */
  tools?: ListenOptions["tools"];
  /** The rest of what `client.listen` takes, such as `name` and `watch`. */
  listen?: ListenOptions;
  /** The pair's conversation by default, which is `"test"` unless it was given another. */
  conversationId?: string;
  /** What `connect` takes. Against a server with a `secret`, the default `token` is one for the subject `"test"`. */
  client?: Omit<ConnectOptions, "url" | "socketOptions">;
}

/** What {@link createTestPair} takes. */
export interface TestPairOptions extends TestClientOptions {
  /** What `createToolServer` takes. */
  server?: ToolServerOptions;
}

/** A client that is listening, and the network between it and the server. */
export interface TestClient {
  client: Client;
  listener: Listener;
  network: Network;
}

/** A server and its first client. Its functions work when destructured. */
export interface TestPair extends TestClient {
  server: ToolServer;
  /** The server's handle on the conversation that the client listens to. */
  conversation: Conversation;
  /** Connects one more client, over a network of its own. */
  addClient(options?: TestClientOptions): Promise<TestClient>;
  /** Closes every client and the server. It waits for no timer, whatever faults are in force, and leaves none. */
  close(): Promise<void>;
}

/**
 * Makes a real server and a real client that are joined in memory, with no port.
 * @example
 * const { conversation, network, close } = await createTestPair({ tools: [greet] });
 * const outcome = await conversation.dispatch({ id: "call_1", name: "greet", args: { name: "Ada" } });
 * network.cut();
 * await close();
 */
export async function createTestPair(options: TestPairOptions = {}): Promise<TestPair> {
  checkKeys("createTestPair", options, [...CLIENT_KEYS, "server"]);
  const { server: serverOptions = {}, ...first } = options;
  const server = createToolServer(serverOptions);
  const conversation = server.conversation(first.conversationId ?? "test");
  const networks = new Map<Client, Network>();

  const addClient = async (clientOptions: TestClientOptions = {}): Promise<TestClient> => {
    checkKeys("addClient", clientOptions, CLIENT_KEYS);
    const { conversationId = conversation.id, client: connectOptions, tools, listen } = clientOptions;
    const issue = (): Promise<string> => server.issueToken({ subject: "test", conversations: [conversationId] });
    const token = connectOptions?.token ?? (serverOptions.secret === undefined ? undefined : issue);
    const network = new Network(server.parts.transport);
    const client = new Client({ ...connectOptions, token, url: "ws://memory" }, (_url, protocol, signal) =>
      network.open(protocol, signal),
    );
    networks.set(client, network);
    try {
      await client.opened();
      return { client, network, listener: await client.listen(conversationId, { tools, ...listen }) };
    } catch (error) {
      await client.close();
      throw error;
    }
  };

  const close = async (): Promise<void> => {
    const closing = [...networks.keys()].map((client) => client.close());
    closing.push(server.close());
    // Without the cut, closing would wait for a delayed or lost `Goodbye`, on a clock that the test may have stopped.
    for (const network of networks.values()) network.cut();
    await Promise.all(closing);
  };

  try {
    return { server, conversation, addClient, close, ...(await addClient(first)) };
  } catch (error) {
    await close();
    throw error;
  }
}
