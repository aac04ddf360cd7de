import { refactor, type Setup } from "./refactoring.js";
import { printTable, target } from "./report.js";

/** How often a person is asked during one piece of work. */
export async function prompts(): Promise<void> {
  const rows: string[][] = [];
  const count = async (label: string, setup: Setup) => {
    const { calls, asked } = await refactor(setup);
    const others = asked.filter(({ effect }) => effect !== "destructive").length;
    rows.push([label, ...[calls, asked.length, asked.length - others].map(String)]);
    return { all: asked.length, others };
  };
  await count("ask, each call allowed once", { trust: "ask", grants: false });
  const granted = await count("ask, grants accepted", { trust: "ask", grants: true });
  const confined =
    process.platform === "linux" &&
    (await count("auto, in the sandbox", { trust: "auto", sandbox: true, grants: false }));
  printTable("Prompts during a scripted refactoring", ["Mode", "Calls", "Prompts", "For deletions"], rows);
  target("Prompts in ask, with grants accepted", granted.all, "", "≤", 8);
  if (confined) target("Prompts in auto with the sandbox, but for deletions", confined.others, "", "≤", 0);
}
