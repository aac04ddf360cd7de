import { type Credentials, changed, claimsOf, readUrl } from "./credentials.js";
import { button, element, field, form, problemLine, submitButton, VERBATIM } from "./element.js";

export interface JoinFormOptions {
  credentials: Credentials;
  problem?: string;
  warning?: string;
  join(credentials: Credentials): void;
  /** Given where there is a conversation to go back to. */
  cancel?: () => void;
}

/** Asks for a token and a conversation. */
export function joinForm({ credentials, problem, warning, join, cancel }: JoinFormOptions): HTMLElement {
  const token = element("input", {
    ...VERBATIM,
    type: "password",
    required: !credentials.token,
    placeholder: credentials.token ? "Leave empty to keep the current one" : "",
  });
  const conversation = element("input", { ...VERBATIM, value: credentials.conversation });
  const known = claimsOf(credentials.token).conversations.map((value) => element("option", { value }));
  conversation.setAttribute("list", "conversations");
  const alert = problemLine();
  alert.textContent = problem ?? "";
  const oninput = (): void => alert.replaceChildren();

  const given = () => (token.value.includes("#") ? readUrl(token.value.trim()) : { token: token.value.trim() });
  token.oninput = () => {
    conversation.value = changed({ ...credentials, conversation: conversation.value }, given()).conversation;
  };
  conversation.required = true;
  const submit = (): void => join(changed(credentials, { ...given(), conversation: conversation.value }));

  const card = element(
    "section",
    { className: "card join", oninput, onkeydown: ({ key }) => void (key === "Escape" && cancel?.()) },
    element("h2", "", cancel ? "Switch conversation" : "Join a conversation"),
    !cancel &&
      element(
        "p",
        "quiet",
        "Open the link that ",
        element("code", "", "toolferry serve"),
        " printed, or paste a token from ",
        element("code", "", "toolferry token"),
        ".",
      ),
    warning && element("p", "caution", warning),
    alert,
    form(
      submit,
      field("Token or console link", token),
      field("Conversation", conversation),
      element("datalist", { id: "conversations" }, ...known),
      element("div", "actions", submitButton("Join"), cancel && button("Cancel", cancel)),
    ),
  );
  queueMicrotask(() => (credentials.token ? conversation : token).focus());
  return card;
}
