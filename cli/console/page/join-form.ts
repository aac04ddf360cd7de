import { type Access, changed, claimsOf, readLink } from "./access.js";
import { button, element, field, form, problemLine, submitButton, VERBATIM } from "./element.js";

export interface JoinFormOptions {
  access: Access;
  problem?: string;
  warning?: string;
  join(access: Access): void;
  /** Given where there is a conversation to go back to. */
  cancel?: () => void;
}

/** Asks for a token and a conversation. */
export function joinForm({ access, problem, warning, join, cancel }: JoinFormOptions): HTMLElement {
  const token = element("input", {
    ...VERBATIM,
    type: "password",
    required: !access.token,
    placeholder: access.token ? "Leave empty to keep the current one" : "",
  });
  const conversation = element("input", { ...VERBATIM, value: access.conversation });
  const known = claimsOf(access.token).conversations.map((value) => element("option", { value }));
  conversation.setAttribute("list", "conversations");
  const alert = problemLine();
  alert.textContent = problem ?? "";

  const given = () => (token.value.includes("#") ? readLink(token.value.trim()) : { token: token.value.trim() });
  token.oninput = () => {
    conversation.value = changed({ ...access, conversation: conversation.value }, given()).conversation;
  };
  conversation.required = true;
  const submit = (): void => join(changed(access, { ...given(), conversation: conversation.value }));

  const card = element(
    "section",
    { className: "card join", onkeydown: ({ key }) => void (key === "Escape" && cancel?.()) },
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
  queueMicrotask(() => (access.token ? conversation : token).focus());
  return card;
}
