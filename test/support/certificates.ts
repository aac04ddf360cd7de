import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { folderWith } from "../cli/folder-with.js";
import { needs } from "./needs.js";

/** The program, for `test.skipIf(!openssl)`. */
export const openssl = needs("openssl");

/** A private authority, and its certificate for these names, such as `DNS:agent.test`. The files end with the test. */
export function certificatesFor(...names: string[]) {
  const path = folderWith();
  const make = (name: string, ...more: string[]) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", ...key, "-days", "2", "-subj", `/CN=${name}`, "-out", `${name}.pem`, ...more];
    execFileSync(openssl, args, { cwd: path(), stdio: "pipe" });
  };
  make("authority");
  make("leaf", "-CA", "authority.pem", "-CAkey", "authority.key", "-addext", `subjectAltName=${names.join(",")}`);
  const files = { ca: path("authority.pem"), cert: path("leaf.pem"), key: path("leaf.key") };
  return { files, ca: readFileSync(files.ca), cert: readFileSync(files.cert), key: readFileSync(files.key) };
}
