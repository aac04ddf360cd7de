import { chmodSync, mkdirSync, readdirSync, realpathSync, statSync } from "node:fs";
import { ToolferryError } from "../../../protocol/errors.js";

const OWN_FILE = /^((calls|grants|reads|undo)\.state(\.new)?|lock(-.+)?)$/;

/** Makes the folder, or checks an existing one, so that only this user can enter it. Returns its real path. */
export function privateFolder(path: string): string {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const folder = realpathSync.native(path);
  const user = process.geteuid?.();
  // On Windows a folder has the access list of its parent, and no mode.
  if (user === undefined) return folder;
  const refuse = (problem: string) => new ToolferryError("state_unavailable", `The state folder ${folder} ${problem}`);
  const { uid, mode } = statSync(folder);
  if (uid !== user) throw refuse("belongs to another user. Use a folder of your own.");
  if ((mode & 0o077) === 0) return folder;
  // Closing a folder that serves some other purpose, such as /tmp, could break other programs.
  const foreign = readdirSync(folder).find((name) => !OWN_FILE.test(name));
  if (foreign)
    throw refuse(`is open to other users, and holds ${JSON.stringify(foreign)}. Use a folder for the state alone.`);
  chmodSync(folder, 0o700);
  return folder;
}
