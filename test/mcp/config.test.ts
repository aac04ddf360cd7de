import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readMcpConfig } from "toolferry/mcp-host";
import { afterAll, afterEach, expect, test, vi } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "toolferry-mcp-"));
const file = join(folder, "mcp.json");
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => void vi.unstubAllEnvs());

function read(contents: string | Buffer) {
  writeFileSync(file, contents);
  return readMcpConfig(file);
}
const readServers = (mcpServers: object) => read(JSON.stringify({ mcpServers }));
const variable = (inside: string) => `$\{${inside}}`;

const TYPED = `// mine\r\n{ "mcpServers": { /* one */ "café": { "command": "x", "args": ["https://a//b", 80,], "env": null, }, }, }`;

test.each([
  ["comments and trailing commas", TYPED],
  ["a byte-order mark", `\ufeff${TYPED}`],
  ["UTF-16", Buffer.from(`\ufeff${TYPED}`, "utf16le")],
  ["UTF-16 BE", Buffer.from(`\ufeff${TYPED}`, "utf16le").swap16()],
  ["a comment in another encoding", Buffer.concat([Buffer.from("// é\n", "latin1"), Buffer.from(TYPED)])],
  ["VS Code's key", TYPED.replace("mcpServers", "servers")],
])("reads %s", async (_, contents) => {
  expect(await read(contents)).toEqual({
    servers: { café: { command: "x", args: ["https://a//b", "80"] } },
    warnings: [],
  });
});

test.each([
  ['{\n "mcpServers": {\n  "a": {} "b": {} } }', "mcp.json, line 3, column 11: not valid JSON (comma expected)."],
  ['{ "mcpServers": { "a": {}, "a": {} } }', 'line 1, column 28: "a" is given twice.'],
  ['{ "mcpservers": {} }', 'must hold { "mcpServers"'],
  [Buffer.from('{ "mcpServers": { "café": {} } }', "latin1"), "mcp.json, line 1, column 23: not valid UTF-8."],
  [Buffer.from('{ "mcpServers":\u00a0{} }', "latin1"), "line 1, column 16: not valid UTF-8."],
  [Buffer.from('{ "mcpServers": {} }', "utf16le"), "not valid UTF-8."],
  [Buffer.from("\ufeff\0{\0}\0", "utf16le"), "not valid UTF-8."],
  ["", 'must hold { "mcpServers"'],
])("refuses %j", async (contents, message) => {
  await expect(read(contents)).rejects.toThrow(message);
});

test("a bad entry is left out alone, and an ignored setting is named", async () => {
  const { servers, warnings } = await readServers({
    off: { command: "x", disabled: true },
    remote: { url: "http://localhost/mcp" },
    flat: { command: "x", args: "-y z" },
    good: { type: "stdio", command: "x", trustAnnotation: false },
  });
  expect(servers).toEqual({ good: { command: "x" } });
  expect(warnings).toEqual([
    expect.stringMatching(/"remote" is left out: it has a URL/),
    expect.stringMatching(/"flat" is left out: .*args/),
    'MCP server "good": "trustAnnotation" is ignored. Did you mean "trustAnnotations"?',
  ]);
});

test("variables are filled in, but never the host's token", async () => {
  vi.stubEnv("MCP_KEY", "$&k");
  vi.stubEnv("TOOLFERRY_TOKEN", "t");
  const using = (...names: string[]) => ({ command: "x", args: names.map(variable) });
  const { servers, warnings } = await readServers({
    good: using("MCP_KEY", "env:MCP_KEY", "MCP_UNSET:-else", `MCP_UNSET:-${variable("MCP_KEY")}/x`),
    unset: using("MCP_UNSET"),
    asks: using("input:key"),
    token: using("TOOLFERRY_TOKEN"),
  });
  expect(servers).toEqual({ good: { command: "x", args: ["$&k", "$&k", "else", "$&k/x"] } });
  expect(warnings.join("\n")).toMatch(/MCP_UNSET is not set.*\n.*input:key} is not supported.*\n.*never passed/);
});
