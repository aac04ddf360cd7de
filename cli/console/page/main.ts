// The console's entry: which conversation the tab is in, and the form when it is in none.

import { ToolferryError } from "../../../client/index.js";
import { ignoreStrayPresses } from "./aim.js";
import { type ConversationView, openConversation } from "./conversation-view.js";
import { type Credentials, freshName, recall, remember, takeFromUrl } from "./credentials.js";
import { element, fill } from "./element.js";
import { joinForm } from "./join-form.js";
import { problemText } from "./shown-text.js";
import { TopBar } from "./top-bar.js";

const TOKEN_ERRORS = ["unauthorized", "token_expired", "revoked"];
const ANSWER_LOST = "Your last answer may not have arrived: the connection ended before the server confirmed it.";

let view: ConversationView | undefined;
let attempts = 0;

const formSlot = element("div");
const viewSlot = element("div");
const bar = new TopBar({
  switchConversation: () => view && showForm(view.credentials),
  showRequests: () => view?.requests.focus(),
});

function showForm(credentials: Credentials, error?: unknown, loss?: string): void {
  const cancel = (): void => {
    fill(formSlot, []);
    bar.focus();
  };
  const warning = view?.requests.count ? "If you leave, what waits for you fails unless another can answer." : loss;
  const problem = error === undefined ? undefined : problemText(error);
  fill(formSlot, [joinForm({ credentials, problem, warning, join, cancel: view && cancel })]);
}

function failed(credentials: Credentials, error: unknown, loss?: string): void {
  const spent = error instanceof ToolferryError && TOKEN_ERRORS.includes(error.code);
  const left = spent ? { ...credentials, token: "" } : credentials;
  if (!view) remember(left);
  showForm(view?.credentials ?? left, error, loss);
}

/**
 * Joins a conversation. The old listener closes only once the new one has joined, so a refusal or a change of token
 * loses no open question.
 */
async function join(credentials: Credentials): Promise<void> {
  const attempt = ++attempts;
  if (!credentials.token || !credentials.conversation) return showForm(credentials);
  if (credentials.token === view?.credentials.token && credentials.conversation === view.credentials.conversation)
    return fill(formSlot, []);
  if (!view) remember(credentials);
  try {
    const opened = await openConversation(credentials, () => bar.draw(view));
    if (attempt === attempts) enter(opened);
    else await opened.client.close();
  } catch (error) {
    if (attempt === attempts) failed(credentials, error);
  }
}

function enter(opened: ConversationView): void {
  const { credentials, client, listener } = opened;
  show(opened);
  remember(credentials);
  scrollTo(0, 0);
  opened.requests.focus({ preventScroll: true });
  client.on("state", () => bar.draw(view));
  listener.on("close", ({ error }) => {
    if (view !== opened) return;
    show(undefined);
    // A duplicated tab starts with a copy of this one's storage, and so with its name.
    if (error?.code === "replaced") void join({ ...credentials, name: freshName() });
    else failed(credentials, error, opened.receipts.unconfirmed > 0 ? ANSWER_LOST : undefined);
  });
}

function show(next: ConversationView | undefined): void {
  const before = view;
  view = next;
  void before?.client.close();
  fill(formSlot, []);
  fill(viewSlot, [next?.root]);
  bar.draw(next);
}

ignoreStrayPresses();
// There is no unload handler: a `Goodbye` would close the open questions, which must outlast a reload.
document.body.append(bar.root, element("main", "", formSlot, viewSlot));
addEventListener("hashchange", () => join(takeFromUrl(view?.credentials ?? recall())));
void join(takeFromUrl(recall()));
