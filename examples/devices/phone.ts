// The phone's app. It has no files: the summary and the diff that it shows come from the laptop.
import { type Approve, type Client, connect } from "toolferry/client";

const approve: Approve = ({ summary, preview = "" }) => {
  console.log(`${summary}\n${preview.trimEnd()}\nAllowed.`.replace(/^/gm, "[phone] "));
  return { decision: "allow" };
};

export async function openApp(url: string, token: string): Promise<Client> {
  const client = await connect({ url, token });
  await client.standBy({ name: "phone", join: () => ({ approve }) });
  return client;
}
