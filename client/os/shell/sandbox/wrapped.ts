import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { isAbsolute, join } from "node:path";
import { isStringList } from "../../../../base/options.js";
import { describeThrown } from "../../../../protocol/errors.js";
import { locateProgram } from "../launch-checks.js";
import { type Enclosure, withoutInheritedFiles } from "./enclosure.js";
import type { SandboxOptions } from "./options.js";
import { ifThere } from "./paths.js";

/** Confines commands with the user's own `wrap`. */
export function openWrapped(wrap: NonNullable<SandboxOptions["wrap"]>, bash: string): Enclosure {
  const temporary = realpathSync.native(mkdtempSync(join(tmpdir(), "toolferry-sandbox-")));
  return {
    temporary,
    serves: () => true,
    async confine({ argv, cwd, env }, { network, writable, readOnly, pinned, hidden }) {
      const rules = { cwd, env, network, writable: [...writable, temporary], readOnly, pinned, hidden };
      let wrapped: unknown;
      try {
        wrapped = await wrap([...argv], structuredClone(rules));
      } catch (cause) {
        throw new Error(`wrap threw: ${describeThrown(cause)}`, { cause });
      }
      const [name, ...args] = isStringList(wrapped) ? wrapped : [];
      if (!name) throw new Error("wrap must return a program and its arguments, as an array of strings");
      const program = isAbsolute(name) ? name : locateProgram(name);
      if (!program) throw new Error(`wrap's program, ${name}, is not on the PATH`);
      return { argv: withoutInheritedFiles(bash, [program, ...args]), cwd, env };
    },
    close: () => ifThere(() => rmSync(temporary, { recursive: true, force: true })),
  };
}
