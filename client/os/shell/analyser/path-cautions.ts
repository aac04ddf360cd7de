import { isAbsolute, sep } from "node:path";
import { isToolError } from "../../../../protocol/tool-error.js";
import { dotfileCaution } from "../../files/caution.js";
import type { Roots } from "../../files/roots.js";
import { oneLine } from "../command-text.js";
import type { PathUse } from "./findings.js";
import { example, isKnown, NAME, UNKNOWN } from "./value.js";

/** The most path segments checked for one command. Each can cost a system call. */
const MAX_SEGMENTS = 20_000;
const NOT_KNOWN = "It uses a path that is not known until it runs, and may be outside the workspace.";

/** Whether a path is a stream such as /dev/null, so that writing to it changes no file. */
export const isStream = (path: string): boolean => /^\/dev\/(null|stdout|stderr|fd\/([12]|63))$/.test(example(path));

const isSource = (path: string): boolean => /^\/dev\/(stdin|zero|u?random|fd\/\d+)$/.test(path);

/** Adds the path as it would be with no file names printed, since an empty `$(ls)` makes `$(ls)/etc` absolute. */
function withoutNames(pathUse: PathUse): PathUse[] {
  return pathUse.path.includes(NAME) ? [pathUse, { ...pathUse, path: pathUse.path.replaceAll(NAME, "") }] : [pathUse];
}

/** A warning if one of these paths is outside the roots, is unknown, or is a dotfile that may be changed. */
export async function cautionFor(paths: Iterable<PathUse>, roots: Roots): Promise<string | undefined> {
  let weakerCaution: string | undefined;
  let segments = 0;
  for (const { path, folder, use } of [...paths].flatMap(withoutNames)) {
    if (isStream(path) || (use !== "change" && isSource(path))) continue;
    const whole = example(path);
    const named = whole.split(UNKNOWN)[0] ?? "";
    const lost = !isAbsolute(named) && !isKnown(folder);
    if (lost || (named !== whole && use !== "guess")) weakerCaution ??= NOT_KNOWN;
    if (lost) continue;
    const full = isAbsolute(named) ? named : `${folder}${sep}${named}`;
    segments += named.split("/").length;
    if (segments > MAX_SEGMENTS) return "It names too many paths to check.";
    try {
      const location = await roots.locate(full);
      const dotfile = use === "read" || named === "" ? undefined : dotfileCaution(roots, location);
      if (dotfile)
        weakerCaution ??= use === "change" ? dotfile : `It names ${oneLine(named)}, and may change that dotfile.`;
    } catch (thrown) {
      if (!isToolError(thrown)) throw thrown;
      return `It names ${oneLine(named || folder)}, which does not lead to a place inside the workspace.`;
    }
  }
  return weakerCaution;
}
