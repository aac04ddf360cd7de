import type { Tool } from "../../../protocol/tool.js";
import { bashTool } from "./bash.js";
import { type ShellFolders, type ShellOptions, shellSettings } from "./options.js";
import { taskInputTool } from "./task-input.js";
import { taskTools } from "./task-tools.js";
import { Tasks } from "./tasks.js";

export { SHELL_OPTION_KEYS, type ShellOptions } from "./options.js";

/**
 * `bash`, `task_list`, `task_wait`, `task_input` and `task_cancel`. Commands start in `root`. Without
 * `sandbox` they are not confined to it, and approvals are what restrains them.
 */
export function shellTools(options: ShellFolders & ShellOptions): Tool[] {
  const settings = shellSettings(options);
  const tasks = new Tasks(settings.maxTasks);
  return [bashTool(settings, tasks), ...taskTools(settings, tasks), taskInputTool(tasks)];
}
