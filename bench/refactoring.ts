// A piece of work as a coding agent does it: rename a function across a small project, add a feature with its test,
// and commit. The calls are scripted, and they all really run.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type ApprovalRequest, connect } from "toolferry/client";
import { osTools } from "toolferry/os";
import { createToolServer } from "toolferry/server";

const PROJECT = {
  "package.json": JSON.stringify({ type: "module", scripts: { test: "node test/all.js", lint: "node lint.js" } }),
  ".gitignore": "*.log\n",
  "README.md": "# Shop\n\n`calc(items)` adds up a cart.\n",
  "lint.js": 'await import("./src/index.js");\nconsole.log("No problems.");\n',
  "src/index.js": 'export { calc } from "./util.js";\nexport { receipt } from "./receipt.js";\n',
  "src/util.js": "export function calc(items) {\n  return items.reduce((sum, item) => sum + item.price, 0);\n}\n",
  "src/receipt.js": 'import { calc } from "./util.js";\n\nexport const receipt = (items) => "Total: " + calc(items);\n',
  "src/legacy.js": "export const oldTotal = () => 0;\n",
  "test/all.js": 'import "./cart.js";\nconsole.log("All passed.");\n',
  "test/cart.js":
    'import assert from "node:assert";\nimport { calc } from "../src/index.js";\n\nassert.equal(calc([{ price: 2 }]), 2);\n',
};

type Step = [tool: string, args: Record<string, unknown>];

const bash = (command: string): Step => ["bash", { command }];
const read = (path: string): Step => ["read", { path }];
const grep = (pattern: string): Step => ["grep", { pattern }];
const write = (path: string, content: string): Step => ["write", { path, content }];
const edit = (path: string, old_string: string, new_string: string): Step => ["edit", { path, old_string, new_string }];

const DISCOUNT = "export const discounted = (total, percent) => total - (total * percent) / 100;\n";
const DISCOUNT_TEST =
  'import assert from "node:assert";\nimport { discounted } from "../src/index.js";\n\nassert.equal(discounted(200, 10), 180);\n';
const README_PATCH = `--- a/README.md
+++ b/README.md
@@ -1,3 +1,4 @@
 # Shop
 
-\`calc(items)\` adds up a cart.
+\`total(items)\` adds up a cart.
+\`discounted(total, percent)\` takes a discount off.
`;

const STEPS: Step[] = [
  ["list", {}],
  bash("git status --short && git log --oneline | head -5"),
  read("package.json"),
  read("README.md"),
  ["glob", { pattern: "**/*.js" }],
  grep("calc"),
  read("src/index.js"),
  read("src/util.js"),
  read("src/receipt.js"),
  read("test/cart.js"),
  bash("wc -l src/*.js test/*.js"),
  bash("node --version"),
  bash("npm test"),
  bash("npm run lint"),
  bash("git checkout -b cart-total"),

  edit("src/util.js", "function calc", "function total"),
  edit("src/index.js", "{ calc }", "{ total }"),
  edit("src/receipt.js", "{ calc }", "{ total }"),
  edit("src/receipt.js", "calc(items)", "total(items)"),
  bash("npm test 2>&1 | tail -20"),
  edit("test/cart.js", "{ calc }", "{ total }"),
  edit("test/cart.js", "calc([", "total(["),
  bash("CI=1 npm test"),
  bash("grep -rn calc src test README.md"),
  bash("mkdir -p src/cart"),
  ["move", { from: "src/util.js", to: "src/cart/total.js" }],
  edit("src/index.js", "./util.js", "./cart/total.js"),
  edit("src/receipt.js", "./util.js", "./cart/total.js"),
  bash("npm run lint && npm test > test.log"),
  bash("tail -5 test.log"),
  bash("git diff --stat"),
  bash('git add -A && git commit -m "Rename calc to total"'),

  write("src/cart/discount.js", DISCOUNT),
  edit("src/index.js", "export { receipt }", 'export { discounted } from "./cart/discount.js";\nexport { receipt }'),
  write("test/discount.js", DISCOUNT_TEST),
  read("test/all.js"),
  edit("test/all.js", 'import "./cart.js";', 'import "./cart.js";\nimport "./discount.js";'),
  bash("npm test > test.log 2>&1; tail -5 test.log"),
  bash(`node -e 'import("./src/index.js").then((shop) => console.log(shop.discounted(9.99, 15)))'`),
  read("src/cart/discount.js"),
  edit("src/cart/discount.js", "total - (total * percent) / 100", "Math.round(total * (100 - percent)) / 100"),
  edit("test/discount.js", "180);", "180);\nassert.equal(discounted(9.99, 15), 8.49);"),
  bash("NODE_ENV=test npm test -- --verbose"),
  ["patch", { patch: README_PATCH }],
  bash("git status --short"),
  bash("git add src test README.md"),
  bash("git commit -m \"$(cat <<'END'\nAdd discounts\n\nPrices are rounded to cents.\nEND\n)\""),

  grep("oldTotal|legacy"),
  read("src/legacy.js"),
  bash("git log --oneline -- src/legacy.js"),
  ["delete", { path: "src/legacy.js" }],
  bash("find src test -name '*.js' | sort"),
  bash("export CI=true && npm run lint && npm test"),
  write("CHANGELOG.md", "- `calc` is now `total`.\n"),
  bash("echo '- Discounts.' >> CHANGELOG.md"),
  bash("cat CHANGELOG.md"),
  bash("rm test.log"),
  bash("git diff"),
  bash('git add -A && git commit -q -m "Drop the legacy total"'),
  bash("git log --stat -3 && git status"),
];

/** How the work is run, and how the person answers. */
export interface Setup {
  trust: "ask" | "auto";
  sandbox?: boolean;
  /** Whether the person takes the widest grant on offer, or allows each call once. */
  grants: boolean;
}

function makeProject(): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-work-")));
  for (const [path, text] of Object.entries(PROJECT)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  const settings = ["config user.name Bench", "config user.email bench@example.com", "config commit.gpgsign false"];
  for (const args of ["init -q", ...settings, "add -A", "commit -qm Start"]) {
    execFileSync("git", args.split(" "), { cwd: root });
  }
  return root;
}

/** Does the work, and gives what the person was asked. Throws if a call or a command fails. */
export async function refactor({ trust, sandbox, grants }: Setup) {
  const root = makeProject();
  const server = createToolServer();
  const client = await connect({ url: (await server.listen()).url });
  const asked: ApprovalRequest[] = [];
  try {
    await client.listen("work", {
      tools: osTools({ root, sandbox, env: { npm_config_update_notifier: "false" } }),
      trust,
      approve(request) {
        asked.push(request);
        return !grants || { decision: "allow", scope: "conversation", allEdits: request.offersAllEdits };
      },
    });
    for (const [index, [name, args]] of STEPS.entries()) {
      const outcome = await server.conversation("work").dispatch({ id: `call_${index}`, name, args });
      const failed = !outcome.ok || (outcome.output as { exit_code?: number } | undefined)?.exit_code;
      if (failed) throw new Error(`${name} ${JSON.stringify(args)} failed: ${JSON.stringify(outcome)}`);
    }
    return { calls: STEPS.length, asked };
  } finally {
    await client.close();
    await server.close();
    rmSync(root, { recursive: true });
  }
}
