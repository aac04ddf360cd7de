import { visibleLine } from "../../base/visible-text.js";
import { describeThrown } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/value.js";

/** The largest request that a server takes by default. */
const MAX_STDIN_MIB = 48;

/** A call's arguments from the command line, or with `-` from stdin. */
export async function readArgs(given: string): Promise<object> {
  const text = given === "-" ? await readStdin() : given;
  let args: unknown;
  try {
    args = JSON.parse(text);
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${visibleLine(describeThrown(error), 300)}.`);
  }
  if (isRecord(args)) return args;
  throw new Error(`The arguments must be a JSON object, such as '{"path":"a.txt"}'.`);
}

async function readStdin(): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    size += chunk.length;
    if (size > MAX_STDIN_MIB * 2 ** 20) throw new Error(`The arguments are over the limit of ${MAX_STDIN_MIB} MiB.`);
    chunks.push(chunk);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new Error("The arguments are not UTF-8.");
  }
}
