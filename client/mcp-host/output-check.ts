import { SchemaChecker } from "../../base/schema/index.js";
import type { JsonSchema } from "../../protocol/tool.js";
import type { Value } from "../../protocol/value.js";

/** Says how a result's data departs from the tool's `outputSchema`, if it does. */
export type OutputCheck = (data: unknown) => string | undefined;

/** The check only adds a note to a result, so a schema that cannot be used is passed over. */
export function outputCheck(schema: JsonSchema): OutputCheck {
  const checker = new SchemaChecker(schema, () => {});
  return (data) => {
    const checked = checker.check(data as Value);
    // The checker calls the whole value "arguments".
    return checked.ok ? undefined : checked.message.replace(/^arguments:/gm, "The data:");
  };
}
