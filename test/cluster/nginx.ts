import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { folderWith } from "../cli/folder-with.js";
import { certificatesFor } from "../support/certificates.js";
import { needs } from "../support/needs.js";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { ROOT } from "../support/run-example.js";

/** The program, for `test.skipIf(!nginx)`. */
export const nginx = needs("nginx", "/usr/sbin/nginx");

/** Runs the manual's nginx block, with only its addresses and its certificate's files changed. */
export async function startDocumentedNginx(ports: number[]) {
  const [path, port, { files, ca }] = [folderWith(), await reservePort(), certificatesFor("IP:127.0.0.1")];
  const [, block] = /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/guides/production.md"), "utf8"));
  expect(block.match(/10\.0\.0\.\d:8787/g)).toHaveLength(ports.length);
  const site = block
    .replace(/10\.0\.0\.(\d):8787/g, (_, n) => `127.0.0.1:${ports[n - 1]}`)
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("/etc/ssl/toolferry.pem", files.cert)
    .replace("/etc/ssl/toolferry.key", files.key);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const main = "daemon off; master_process off; pid nginx.pid; events {}";
  writeFileSync(path("nginx.conf"), `${main}\nhttp {\naccess_log off; ${temporary.join(" ")}\n${site}}\n`);
  const child = spawn(nginx, ["-p", path(), "-c", "nginx.conf", "-e", "error.log"], { stdio: "inherit" });
  const exited = once(child, "exit");
  onTestFinished(async () => void (child.kill("SIGKILL") && (await exited)));
  await until(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    socket.destroy();
  });
  return { url: `wss://127.0.0.1:${port}`, ca, errors: () => readFileSync(path("error.log"), "utf8") };
}
