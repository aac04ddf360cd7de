import { scripted, startFaked } from "../guards/start-guards.js";

/** `give(result)` is the outcome of a client's tool that returns `result`. */
export async function startEcho(server: object = {}) {
  const echo = scripted("echo");
  const pair = await startFaked(server, [echo.tool]);
  const give = (result: unknown, args?: object) => {
    echo.does = () => result;
    return pair.call("echo", args);
  };
  return { ...pair, echo, give };
}

export const numbered = (count: number) => Array.from({ length: count }, (_, n) => `line ${n} of the log`);
