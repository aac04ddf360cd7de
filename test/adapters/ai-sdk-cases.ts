import { defineTool } from "toolferry/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { aborted, heldTool } from "../support/held-tool.js";
import { startPair, until } from "../support/pair.js";
import { startProvider } from "./mock-provider.js";
import { broken, DISK_FULL, echo, PNG, shot, THREE_CALLS, TUPLE, UNION, withSchema } from "./samples.js";

/** The same cases for either major version of the SDK, each with its own Anthropic provider. */
export function aiSdkCases(ai: any, createAnthropic: any, aiSdkTools: any) {
  async function start(tools: unknown[], script: object[], options?: object) {
    const { conversation } = await startPair({ tools });
    const { url, requests } = await startProvider([...script, { text: "Done." }]);
    const model = createAnthropic({ baseURL: `${url}/v1`, apiKey: "test" })("claude-sonnet-4-5");
    const settings = {
      model,
      prompt: "Go",
      tools: await aiSdkTools(conversation, options),
      stopWhen: ai.stepCountIs(5),
    };
    return { conversation, settings, results: (step = 1) => requests[step].messages.at(-1).content };
  }
  const callsOf = (...names: string[]) => ({ calls: names.map((name, n) => ({ id: `call_${n}`, name })) });

  for (const method of ["generateText", "streamText"]) {
    const run = async (settings: object) => (await ai[method](settings)).text;

    test(`${method}: a two-step turn carries ids, text, an error and an image, and the SDK warns of nothing`, async () => {
      const warn = vi.fn();
      vi.stubGlobal("AI_SDK_LOG_WARNINGS", warn);
      onTestFinished(() => void vi.unstubAllGlobals());
      const onOutcome = vi.fn();
      const tools = [echo, shot, broken, withSchema("tuple", TUPLE), withSchema("union", UNION)];
      const { settings, results } = await start(tools, [{ calls: THREE_CALLS }], { onOutcome, onWarning() {} });
      expect(await run(settings)).toBe("Done.");
      expect(results()).toMatchObject([
        { tool_use_id: "a", content: [{ text: "The page:" }, { source: { media_type: "image/png", data: PNG } }] },
        { tool_use_id: "b", is_error: true, content: DISK_FULL },
        { tool_use_id: "c", content: "hi" },
      ]);
      expect(onOutcome.mock.calls.map(([{ callId }]) => callId)).toEqual(["a", "b", "c"]);
      expect(warn.mock.calls).toEqual([]);
    });

    test.each(["max_tokens", "refusal", "server_timeout", "schema_enforcement_failed"])(
      `${method}: no call runs after %s`,
      async (reason) => {
        const run = vi.fn();
        const { settings } = await start([defineTool({ name: "write", run })], [{ ...callsOf("write"), reason }]);
        expect(await (await ai[method](settings)).toolCalls).toHaveLength(1);
        expect(run).not.toHaveBeenCalled();
      },
    );

    test(`${method}: reads overlap and a write waits, though the SDK executes the write first`, async () => {
      const [read, write] = [heldTool("read", { effect: "read" }), heldTool("write")];
      const { settings } = await start([read.tool, write.tool], [callsOf("read", "read", "write")]);
      let release: () => void;
      const writeExecuted = new Promise((resolve) => (release = () => setImmediate(resolve)));
      const hold = ({ toolCall }: any) => (toolCall.toolName === "write" ? void release() : writeExecuted);
      const done = run({ ...settings, experimental_onToolCallStart: hold, onToolExecutionStart: hold });
      await read.started(2);
      expect(write.runs).toEqual([]);
      for (const { finish } of read.runs) finish("read");
      (await write.started()).finish("written");
      expect(await done).toBe("Done.");
    });

    test(`${method}: a write that may have run holds back the writes of its step, and not of the next`, async () => {
      const stuck = heldTool("stuck", { timeoutMs: 50 });
      const write = defineTool({ name: "write", run: () => "written" });
      const { settings, results } = await start([stuck.tool, write], [callsOf("stuck", "write"), callsOf("write")]);
      await run(settings);
      expect(results(1)[1].content).toContain("Error (cancelled)");
      expect(results(2)[0].content).toBe("written");
    });
  }

  test("a call that the SDK holds for its own approval does not run, and does not block the rest", async () => {
    const held = heldTool("held");
    const { settings } = await start([held.tool, shot], [callsOf("held", "shot")]);
    settings.tools.held.needsApproval = true;
    const { toolResults } = await ai.generateText(settings);
    expect(toolResults).toMatchObject([{ toolName: "shot", output: { ok: true } }]);
    expect(held.runs).toEqual([]);
  });

  test("progress streams as preliminary results while the tool runs", async () => {
    const held = heldTool("slow");
    const { settings, results } = await start([held.tool], [callsOf("slow")]);
    const outputs: any[] = [];
    const reading = (async () => {
      for await (const part of ai.streamText(settings).fullStream) if (part.preliminary) outputs.push(part.output);
    })();
    const { context, finish } = await held.started();
    context.progress({ percent: 50 });
    await until(() => expect(outputs).toEqual([{ state: "running", progress: { percent: 50 } }]));
    finish("all");
    await reading;
    expect(results()[0].content).toBe("all");
    expect(settings.tools.slow.toModelOutput({ output: outputs[0] }).value).toContain("may have run");
  });

  test("an abort stops the handler, and the history that it leaves is accepted", async () => {
    const held = heldTool("slow");
    const { settings, results } = await start([held.tool], [callsOf("slow", "slow")]);
    const stop = new AbortController();
    const messages = [{ role: "user", content: "Go" }];
    const onStepFinish = ({ response }: any) => void messages.push(...response.messages);
    const turn = ai
      .generateText({ ...settings, abortSignal: stop.signal, onStepFinish })
      .catch((error: Error) => error);
    const running = await held.started();
    stop.abort();
    await aborted(running);
    expect(await turn).toMatchObject({ name: "AbortError" });
    expect((await ai.generateText({ ...settings, prompt: undefined, messages })).text).toBe("Done.");
    const cancelled = { is_error: true, content: expect.stringContaining("cancelled") };
    expect(results()).toMatchObject([cancelled, cancelled]);
  });

  test("bad options are refused at once", async () => {
    const { conversation } = await start([], []);
    await expect(aiSdkTools(conversation, { concurrency: 0 })).rejects.toThrow("concurrency must be");
    await expect(aiSdkTools(conversation, { signal: undefined })).rejects.toThrow('no option "signal"');
  });
}
