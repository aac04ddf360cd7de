// The page's side: an ordinary form, and the few lines that lend it to an agent.
import { connect } from "toolferry/client";
import { domTools } from "./dom-tools.js";

function get<Found extends HTMLElement>(selector: string): Found {
  const found = document.querySelector<Found>(selector);
  if (!found) throw new Error(`The page has no ${selector}.`);
  return found;
}

get("#booking").onsubmit = (event) => {
  event.preventDefault();
  const value = (selector: string): string => get<HTMLInputElement>(selector).value;
  get("#receipt").textContent = `Booked ${value("#seats")} seats for ${value("#passenger")}.`;
};

const { conversation, token } = await (await fetch("/session", { method: "POST" })).json();
const client = await connect({ url: location.origin, token });
const listener = await client.listen(conversation, {
  tools: domTools(get("main")),
  trust: "auto",
  approve: ({ summary }) => confirm(`Let the agent do this?\n${summary}`),
});

listener.on("message", (text) => {
  get("#agent").textContent = `Agent: ${text}`;
});
const help = get<HTMLButtonElement>("#help");
help.onclick = () => listener.send("book");
help.disabled = false;
