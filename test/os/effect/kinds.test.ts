import { expect, test } from "vitest";
import { makeProject } from "./project.js";

const { classify } = makeProject();
const kindOf = async (command, env?) => (await classify(command, env)).kind;

test.each([
  ["npm test", "runs npm test"],
  ["timeout 60 npm test -- src/a.test.ts 2>&1 | tail -20", "runs npm test"],
  ["npm run build", "runs npm run build"],
  ["cd src && npm test", "runs npm test in src"],
  ["python3 -m pytest -q -k slow tests", "runs python3 -m pytest"],
  ["npx vitest run test/a.ts", "runs npx vitest run"],
  ["git add -A && git status && git commit -m 'Fix it'", "runs git add, runs git commit"],
  ["git commit -m \"$(cat <<'E'\nFix it\nE\n)\"", "runs git commit"],
  ["mkdir -p a/b", "runs mkdir"],
  ["sed -i s/a/b/ src/*.ts", "runs sed -i"],
  ["npm test > log", "runs npm test, writes log"],
  ["python3 a.py 'b c'", 'runs just python3 a.py "b c"'],
])("a grant for %j is for %j", async (command, kind) => {
  expect(await kindOf(command)).toBe(kind);
});

const LONG = "a".repeat(300);

test.each([
  ["npm test", "npm install"],
  ["npm test", "npm test --script-shell=./x"],
  ["npm test", "npm test && curl localhost"],
  ["npm test", "./npm test"],
  ["npm test", "NODE_OPTIONS=--require=./x npm test"],
  ["npm test", "PATH=bin; npm test"],
  ["npm test", "npm() { make; }; npm test"],
  ["npm test", "npm test $flags"],
  ["npm run build", "npm run deploy"],
  ["npm install", "npm install other"],
  ["npx tsc", "npx tsc-other"],
  ["go test ./...", "go test -exec x ./..."],
  ["git commit -m a", "git commit --amend -m a"],
  ["git commit -m a", "git -c core.hooksPath=x commit -m a"],
  ["git push", "git push other"],
  ["sed -i s/a/b/ f", "sed -i 'w g' f"],
  ["make test", "make deploy"],
  ["./run", "cd src && ./run"],
  ["cd src && ./run", "./run in src"],
  ["tool a b", "tool 'a b'"],
  ["python3 -c 'print(1)'", "python3 -c 'print(2)'"],
  [`node -e '${LONG}1'`, `node -e '${LONG}2'`],
  ["python3 <<E\n1\nE", "python3 <<E\n2\nE"],
  ["echo 1 | node", "echo 2 | node"],
  ["{ node; } <<< 1", "{ node; } <<< 2"],
  ["echo 1 > >(node)", "echo 2 > >(node)"],
  ["node <(echo 1)", "node <(echo 2)"],
  ["node /dev/fd/3 3<<< 1", "node /dev/fd/3 3<<< 2"],
  ['node -e "$(cat f)"', 'node -e "$(cat g)"'],
  ["echo x > a", "echo x > b"],
  ["echo x | tee a", "echo x | tee b"],
])("a grant for %j does not cover %j", async (first, second) => {
  const kinds = [await kindOf(first), await kindOf(second)];
  expect(kinds).toEqual([expect.any(String), expect.any(String)]);
  expect(kinds[0]).not.toBe(kinds[1]);
});

test("a grant with env covers only the same command and values", async () => {
  const kinds = [undefined, { A: "1" }, { A: "2" }, { B: "1" }].map((env) => kindOf("npm test", env));
  expect(new Set(await Promise.all(kinds)).size).toBe(4);
  expect(await kindOf("npm test", { A: "1" })).toBe(await kinds[1]);
});

test("a kind shows hidden characters", async () => {
  expect(await kindOf("tool '\u202e\x1b'")).toContain("\\u{202e}\\u{1b}");
});
