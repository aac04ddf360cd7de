// A page on which a person approves calls. Its query string gives the server's `url` and a `token`.
import { connect } from "toolferry/client";

const client = await connect(Object.fromEntries(new URLSearchParams(location.search)));
await client.listen("c1", {
  name: "tab",
  approve: ({ summary }) =>
    new Promise((answer) => {
      const button = Object.assign(document.createElement("button"), { textContent: summary });
      button.onclick = () => answer(true);
      document.body.append(button);
    }),
});
