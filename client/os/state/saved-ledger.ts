import { failedResult } from "../../../base/result.js";
import type { ToolferryError } from "../../../protocol/errors.js";
import type { ClientFrame, ToolResult } from "../../../protocol/frames.js";
import { isIdempotent, type Tool } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { type CallJournal, type Forward, OpenCall } from "../../open-call.js";
import { SeenTickets } from "../../seen-tickets.js";
import type { Session } from "../../session.js";
import type { CallFile, SavedCall } from "./call-file.js";

const INTERRUPTED = failedResult("unavailable", "The client was restarted while this call was running.", "maybe");
const ASK_AGAIN = "The program was restarted before this call could start.";

/** One session's ledger on disk. */
export class SavedLedger implements CallJournal {
  /** The previous process's calls that had started, by ticket, until they are handed in. */
  readonly #inherited = new Map<string, SavedCall>();
  /** The previous process's calls that had not got past their prompts. */
  readonly #asked = new Set<string>();
  readonly #settled = new SeenTickets();
  /** Tickets that have just left the ledger. One write covers all that an `Ack` names. */
  #leaving: string[] = [];
  #stopped = false;

  constructor(private readonly file: CallFile) {
    for (const [name, series] of file.get("settled") ?? []) this.#settled.series.set(name, series);
    for (const ticket of file.ids("call")) {
      const call = file.get("call", ticket) as SavedCall;
      if (call.stage === "asked") this.#asked.add(ticket);
      else this.#inherited.set(ticket, call);
    }
  }

  /** Enters the previous process's calls in the ledger, each with its reply, for the `Reconcile` to hand in. */
  restore(session: Session): void {
    for (const [name, series] of this.#settled.series) session.seenTickets.series.set(name, structuredClone(series));
    for (const [ticket, { conversationId, listenerId, callId, result = INTERRUPTED }] of this.#inherited) {
      const address = { conversationId, listenerId, callId, ticket };
      const call = new OpenCall({ type: "ToolCallForward", ...address, name: "" }, session);
      call.reply = { type: "ReplyToTool", ...address, ...result };
      session.ledger.set(ticket, call);
      session.seenTickets.admit(ticket);
    }
    this.#inherited.clear();
  }

  /** The results that the previous process had not handed in. */
  replies(): ClientFrame<"ReplyToTool">[] {
    return [...this.#inherited].flatMap(([ticket, { conversationId, listenerId, callId, result }]) =>
      result ? [{ type: "ReplyToTool", conversationId, listenerId, callId, ticket, ...result }] : [],
    );
  }

  /**
   * The server reports `ran: "no"` for a call that it believes to be at a prompt. So such a call must go through its
   * prompt again, even if a grant or the trust mode would now let it run at once.
   */
  forwarded(forward: Forward): void {
    if (this.#asked.has(forward.ticket))
      forward.terms = { ...forward.terms, mustAsk: forward.terms?.mustAsk ?? ASK_AGAIN };
  }

  asking(call: OpenCall): void {
    this.#mark(call, "asked");
  }

  starting(call: OpenCall, tool: Tool): Promise<void> | undefined {
    // A question has no effect, so the next process can show it again.
    if (tool.interactive && isIdempotent(tool)) return undefined;
    this.#mark(call, "started");
    return this.file.flush().catch((error) => Promise.reject(this.#refusal(error)));
  }

  finished({ forward }: OpenCall, result: ToolResult): void {
    if (this.#stopped || !this.file.has("call", forward.ticket)) return;
    // If the result cannot be saved it is still sent, and only a restart would make it a `maybe`.
    this.file.attempt(() => this.file.writeCall(forward.ticket, { ...recordOf(forward, "finished"), result }));
  }

  settled(ticket: string): void {
    if (this.#leaving.push(ticket) === 1) queueMicrotask(() => this.#forgetLeaving());
  }

  /** Leaves the file alone from now on, whatever becomes of the calls that are still running. */
  stop(): void {
    this.#stopped = true;
  }

  #mark({ forward }: OpenCall, stage: SavedCall["stage"]): void {
    try {
      this.file.writeCall(forward.ticket, recordOf(forward, stage));
    } catch (error) {
      throw this.#refusal(error as ToolferryError);
    }
  }

  #refusal(error: ToolferryError): ToolError {
    this.file.report(error);
    const message = `The client did not run this call, since it could not record it. ${error.message} Tell the user.`;
    return new ToolError(message, { code: "unavailable", ran: "no", category: error.code, retryable: false });
  }

  #forgetLeaving(): void {
    const tickets = this.#leaving;
    this.#leaving = [];
    if (this.#stopped) return;
    for (const ticket of tickets) this.#settled.admit(ticket);
    // A process that resumed with no trace of these tickets would start them, if a server sent them again.
    if (!this.file.note("settled", [...this.#settled.series]) && !this.file.suspendSession()) return;
    for (const ticket of tickets) {
      this.#asked.delete(ticket);
      this.file.delete("call", ticket);
    }
  }
}

function recordOf({ conversationId, listenerId, callId }: Forward, stage: SavedCall["stage"]): SavedCall {
  return { conversationId, listenerId, callId, stage };
}
