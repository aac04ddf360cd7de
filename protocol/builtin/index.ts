import { askUserSpec } from "./ask-user.js";
import { fileToolSpecs } from "./files.js";
import { shellToolSpecs } from "./shell.js";

/**
 * The definitions of the tools that come with toolferry, by name, without their code.
 * @example
 * createToolServer({ clientTools: Object.values(builtinTools), onlyClientTools: true });
 */
export const builtinTools = { ...fileToolSpecs, ...shellToolSpecs, ask_user: askUserSpec };
