import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, sep } from "node:path";
import { readMcpConfig } from "toolferry/mcp-host";
import { afterEach, expect, test, vi } from "vitest";
import { folderWith } from "../cli/folder-with.js";
import { lend, sdkServer } from "./lending.js";

afterEach(() => void vi.unstubAllEnvs());

const variable = (inside: string) => `$\{${inside}}`;

function saved(file: string, config: object) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify(config));
  return file;
}

test.each([".vscode", ".cursor"])("a server from a project's %s folder starts as in the editor", async (editor) => {
  vi.stubEnv("HTTPS_PROXY", "http://p:1");
  const path = folderWith({
    ".env": '\ufeffA=1\r\n  # B=no\r\nexport B="x y"\r\nPORT=1\r\nGONE=1\r\nTOOLFERRY_TOKEN=t',
  });
  const env = { ROOT: variable("workspaceFolder"), PORT: 8080, GONE: null, HTTPS_PROXY: null };
  const s = { type: "stdio", ...sdkServer(), env, envFile: ".env" };
  const { servers, warnings } = await readMcpConfig(saved(path(`${editor}/mcp.json`), { servers: { s } }), {
    root: "/",
  });
  expect([servers.s.cwd, warnings]).toEqual([path(), []]);
  const seen = (await (await lend(servers)).call("s__state")).output.env;
  expect(seen).toMatchObject({ ROOT: path(), PORT: "8080", A: "1", B: "x y" });
  expect([seen.GONE, seen.HTTPS_PROXY, seen.TOOLFERRY_TOKEN]).toEqual([undefined, undefined, undefined]);
});

test("the editors' variables are filled in", async () => {
  const [path, home] = [folderWith(), folderWith()];
  vi.stubEnv("HOME", home());
  vi.stubEnv("Files(x86)", "x86");
  vi.stubEnv("MCP_SECRET_API_KEY", "given");
  const expected = {
    workspaceFolder: path(),
    workspaceFolderBasename: basename(path()),
    userHome: home(),
    pathSeparator: sep,
    "/": sep,
    "env:Files(x86)": "x86",
    "input:api-key": "given",
    "input:db": `${path()}/a.db`,
  };
  const inputs = [
    { id: "api-key", default: "unused" },
    { id: "db", default: `${variable("workspaceFolder")}/a.db` },
  ];
  const s = { command: "~/bin/x", args: [...Object.keys(expected).map(variable), "~", "~x"] };
  const config = { mcp: { inputs, servers: { s } } };
  const servers = { s: { command: home("bin/x"), args: [...Object.values(expected), home(), "~x"] } };
  expect(await readMcpConfig(saved(path("settings.json"), config))).toEqual({ servers, warnings: [] });
  const shared = saved(home(".cursor/mcp.json"), config);
  expect(await readMcpConfig(shared, { root: path() })).toEqual({ servers, warnings: [] });
});

test("a server that lacks an input or a readable envFile is left out, with what to do", async () => {
  const path = folderWith({ "old.env": Buffer.from("KEY=café", "latin1"), "wide.env": Buffer.from("A=1", "utf16le") });
  const using = (envFile: string) => ({ command: "x", envFile });
  const asks = { command: variable("input:the key") };
  const mcpServers = { asks, a: using("no.env"), b: using("old.env"), c: using("wide.env") };
  expect(await readMcpConfig(saved(path("mcp.json"), { mcpServers, servers: {} }))).toEqual({
    servers: {},
    warnings: [
      '"servers" is ignored',
      "put its value in the variable MCP_SECRET_THE_KEY.",
      "no.env: there is no such file.",
      "old.env is not valid UTF-8",
      "wide.env is not valid UTF-8",
    ].map((part) => expect.stringContaining(part)),
  });
});
