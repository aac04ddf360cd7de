// The person's side of the demo: it lends a shell and files. A script stands in for the person, so it needs no input.
import { askUserTool, connect } from "toolferry/client";
import { osTools } from "toolferry/os";

const [url = "", root = ""] = process.argv.slice(2);
const client = await connect({ url, token: process.env.TOOLFERRY_TOKEN, reconnect: false });

const askUser = askUserTool(({ questions }) => ({
  answers: questions.map(({ question, options = [] }) => {
    const selected = options.slice(0, 1).map((option) => option.label);
    console.log(`  [client] ${question} The scripted person picks: ${selected}`);
    return { selected };
  }),
}));

const listener = await client.listen("demo", {
  tools: [...osTools({ root }), askUser],
  trust: "ask",
  approve: ({ name, summary, preview = "" }) => {
    console.log(`  [client] Allow? ${summary}`);
    if (name === "edit") console.log(preview.trimEnd().replace(/^/gm, "  [client]   "));
    console.log("  [client] The scripted person allows it once.");
    return { decision: "allow" };
  },
});

listener.on("message", (message) => message === "done" && client.close());
