// A React page whose panel of prompts can be hidden. Its query string gives the server's `url`.
import { createElement as h, StrictMode, useEffect, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { connect, defineTool, type Prompt, promptStore } from "toolferry/client";

const seen = { mounts: 0, runs: 0 };
Object.assign(window, { seen });

const prompts = promptStore();

function PromptView({ prompt }: { prompt: Prompt }) {
  const button = (label: string, onClick: () => void) => h("button", { type: "button", onClick }, label);
  if (prompt.kind === "question")
    return h(
      "li",
      null,
      button("Blue", () => prompt.answer({ answers: [{ selected: ["Blue"] }] })),
    );
  return h(
    "li",
    null,
    button("Allow", () => prompt.answer(true)),
    button("Deny", () => prompt.answer(false)),
  );
}

function Panel() {
  const open = useSyncExternalStore(prompts.subscribe, prompts.getSnapshot);
  useEffect(() => void seen.mounts++, []);
  return h(
    "ul",
    null,
    open.map((prompt) => h(PromptView, { key: prompt.id, prompt })),
  );
}

function App() {
  const [shown, show] = useState(true);
  return h("main", null, h("button", { type: "button", onClick: () => show(!shown) }, "Toggle"), shown && h(Panel));
}

createRoot(document.body.appendChild(document.createElement("div"))).render(h(StrictMode, null, h(App)));

const client = await connect({ url: new URLSearchParams(location.search).get("url") });
const save = defineTool({ name: "save", run: () => ++seen.runs });
await client.listen("c1", { tools: [save, prompts.askUser], trust: "ask", approve: prompts.approve });
