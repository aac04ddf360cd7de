import { defineTool } from "toolferry/client";
import { expect, vi } from "vitest";
import { startServer, until } from "./pair.js";

/** A tool that takes any arguments, and notes in `runs` those of each run. */
export function probe(name: string, traits: object = {}) {
  const runs: any[] = [];
  const run = (args) => {
    runs.push(args);
    return "done";
  };
  return { tool: defineTool({ name, input: { type: "object" }, run, ...traits }), runs };
}

/** Traits by which each call's arguments give its own `effect`, `caution` and `kind`. */
export const SELF_DESCRIBING = { sometimesReads: true, prepare: (args) => args };

/** An `approve` function that gives these answers in turn. Once they are used up, the test answers through `next()`. */
export function person(...answers: unknown[]) {
  const asked: any[] = [];
  const open: { request: any; signal: AbortSignal; answer(answer: unknown): void }[] = [];
  const approve = (request, { signal }): any => {
    asked.push(request);
    return answers.length > 0 ? answers.shift() : new Promise((answer) => open.push({ request, signal, answer }));
  };
  const next = () => until(() => open.shift() ?? expect.fail("Nobody is being asked."));
  return { approve, asked, next };
}

/** A server that takes tokens and keeps its audit trail. Each `device` is a client of its own, with its name as subject. */
export async function startDevices(options: object = {}) {
  const started = await startServer({ secret: "s".repeat(32), ...options });
  const token = (subject: string, can?: any) => started.server.issueToken({ subject, conversations: "*", can });
  const device = async (subject: string, { can, ...listen }: any = {}) =>
    (await started.join({ token: await token(subject, can) })).listen("c1", listen);
  const decisions: any[] = [];
  started.server.on("decision", (event) => decisions.push(event));
  const trail = () => decisions.splice(0).map(({ verdict, by }) => `${verdict} by ${by}`);
  return { ...started, token, device, decisions, trail };
}

/** Resolves when the server next knows that a call waits. A host shows its own prompt before the server hears of it. */
export const nextWait = (server) =>
  new Promise<void>((resolve) => {
    const off = server.on("callState", ({ state }) => {
      if (state !== "waiting") return;
      off();
      resolve();
    });
  });

/** Starts a call, and lets `ms` pass once the person has been asked. Gives the prompt that was left open. */
export async function letExpire(server, someone: ReturnType<typeof person>, ms: number, start: () => Promise<any>) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  try {
    const waiting = nextWait(server);
    const outcome = start();
    const prompt = await someone.next();
    await waiting;
    vi.advanceTimersByTime(ms);
    return { ...prompt, outcome: await outcome };
  } finally {
    vi.useRealTimers();
  }
}

/** What a denied outcome should match. */
export const denial = (category: string, message = "") => ({
  ok: false,
  error: { code: "denied", ran: "no", category, message: expect.stringContaining(message) },
});

export const FOR_CONVERSATION = { decision: "allow", scope: "conversation" };
