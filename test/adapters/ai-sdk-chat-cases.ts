import { content } from "toolferry/client";
import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { startPair } from "../support/pair.js";
import { startProvider } from "./mock-provider.js";
import { broken, echo, image, PNG, pngOf, shot, THREE_CALLS } from "./samples.js";

/** Images through either major version of the SDK to its Chat Completions model, whose results hold only text. */
export function aiSdkChatCases(ai: any, createOpenAI: any, { aiSdkTools, imagesAfterResults }: any) {
  async function start(tools: unknown[], calls: any[]) {
    const { conversation } = await startPair({ tools });
    const { url, requests } = await startProvider([{ calls }, { text: "Done." }, { text: "Again." }]);
    const model = createOpenAI({ baseURL: `${url}/v1`, apiKey: "test" }).chat("gpt-4o");
    const settings = { model, prompt: "Go", tools: await aiSdkTools(conversation), stopWhen: ai.stepCountIs(5) };
    return { settings, requests };
  }

  test.each(["generateText", "streamText"])(
    "%s: Chat gets a note for an image, and the history keeps it",
    async (method) => {
      const { settings, requests } = await start([shot], [{ id: "a", name: "shot" }]);
      const saved: string[] = [];
      const onStepFinish = ({ response }: any) => void saved.push(JSON.stringify(response.messages));
      expect(await (await ai[method]({ ...settings, onStepFinish })).text).toBe("Done.");
      expect(requests[1].messages.at(-1).content).toMatch(/The page:.*An image is left out/);
      expect(JSON.stringify(requests[1])).not.toContain(PNG);
      expect(saved[0]).toContain(PNG);
    },
  );

  test("with imagesAfterResults, Chat gets the image after all results, also from a saved history", async () => {
    const { settings, requests } = await start([shot, broken, echo], THREE_CALLS);
    settings.model = ai.wrapLanguageModel({ model: settings.model, middleware: imagesAfterResults() });
    const { steps } = await ai.generateText(settings);
    const messages = [{ role: "user", content: "Go" }, ...JSON.parse(JSON.stringify(steps[0].response.messages))];
    await ai.generateText({ ...settings, prompt: undefined, messages });
    const sent = { type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } };
    for (const { messages } of [requests[1], requests[2]]) {
      expect(messages.slice(2)).toMatchObject([
        { tool_call_id: "a", content: "The page:\n[The images of this result follow the tool results.]" },
        { tool_call_id: "b" },
        { tool_call_id: "c", content: "hi" },
        { role: "user", content: [{ text: expect.stringContaining("tool call 1 (shot)") }, sent] },
      ]);
    }
  });

  test("an image that only OpenAI would refuse becomes a note", async () => {
    const large = answering("large", content(image(pngOf(6000, 6000))));
    const { settings, requests } = await start([large], [{ id: "a", name: "large" }]);
    await ai.generateText(settings);
    expect(requests[1].messages.at(-1).content).toContain("6000 × 6000 pixels");
  });
}
