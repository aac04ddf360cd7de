// What the manual's samples may use without declaring it. Nothing here is `any`, so a wrong use fails.
import type { MiddlewareHandler } from "hono";
import type * as Client from "toolferry/client";
import type * as Os from "toolferry/os";
import type * as Server from "toolferry/server";
import type * as Zod from "zod";

declare global {
  // Imports that most pages would repeat.
  const createToolServer: typeof Server.createToolServer;
  const connect: typeof Client.connect;
  const defineTool: typeof Client.defineTool;
  const osTools: typeof Os.osTools;
  const z: typeof Zod.z;

  // What the first pages make.
  const server: Server.ToolServer;
  const conversation: Server.Conversation;
  const client: Client.Client;
  const listener: Client.Listener;
  const call: Server.ToolCall;
  const approve: Client.Approve;
  const askUser: ReturnType<typeof Client.askUserTool>;
  const logger: Server.Logger;
  const signal: AbortSignal;
  const url: string, token: string, secret: string, root: string, turnId: string, model: string;

  // Stand-ins for the reader's own code.
  const streamedCalls: AsyncIterable<Server.ToolCall>;
  const requireAgent: MiddlewareHandler;
  const database: { query(sql: string): Promise<object[]>; effectOf(sql: string): Client.Effect };
  const saved: { id: string; calls: Server.ToolCall[] };
  function continueAgent(conversationId: string, turnId: string, outcomes: Server.Outcome[]): Promise<void>;
  function runAgent(conversation: Server.Conversation): Promise<void>;
  function fetchToken(): Promise<string>;
  function findUser(
    token?: string,
  ): Promise<{ id: string; sessionEndsAt: number; owns(id: string): boolean } | undefined>;
  function summarize(text: string, options: { maxChars: number; signal: AbortSignal }): Promise<string>;
  function showDialog(summary: string, preview: string | undefined, signal: AbortSignal): Promise<boolean>;
  function showForm(
    questions: readonly Client.Question[],
    options: { error?: string; signal: AbortSignal },
  ): Promise<{ dismissed: boolean; fields: { checkedLabels: string[]; text?: string }[] }>;
}
