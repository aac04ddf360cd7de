// Writes a release's build.tar.gz from its commit: `npx tsx test/release/make/build.ts COMMIT`.
// Needs the git history, the npm registry and GNU tar. The tests need none of them but a tar that can unpack.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

/** The entries that the tests run. Of the others they need only the declarations. */
const RUNNABLE = ["protocol", "server", "client", "os", "sqlite", "redis"];
/** Left out of the bundle because they are optional peers or hold a binary. Today's copies are used. */
const EXTERNAL = ["better-sqlite3", "ioredis", "bufferutil", "utf-8-validate", "@opentelemetry/api", "@vscode/ripgrep"];

const [commit] = process.argv.slice(2);
if (!commit) throw new Error("Name the release's commit.");
const scratch = mkdtempSync(join(tmpdir(), "toolferry-release-"));
const [checkout, staged] = [join(scratch, "checkout"), join(scratch, "staged")];
const run = (cwd: string, program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd, stdio: ["ignore", "pipe", "inherit"], maxBuffer: Infinity });

/** One file with the release's locked dependencies in it, so that it still runs when today's have changed. */
function bundle(esbuild, manifest): string[] {
  const lines = RUNNABLE.map((entry) => `export * as ${entry} from "${manifest.exports[`./${entry}`].default}";`);
  const { metafile } = esbuild.buildSync({
    stdin: { contents: lines.join("\n"), resolveDir: checkout },
    absWorkingDir: checkout,
    outfile: join(staged, "bundle.cjs"),
    bundle: true,
    platform: "node",
    external: EXTERNAL,
    define: { "import.meta.url": "__filename" },
    tsconfigRaw: {},
    metafile: true,
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
  );
  return [...new Set(packages)];
}

try {
  for (const folder of [checkout, staged]) mkdirSync(folder);
  run(join(import.meta.dirname, "../../.."), "git", "archive", "--output", join(scratch, "source.tar"), commit);
  run(checkout, "tar", "-xf", "../source.tar");
  run(checkout, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund");
  run(checkout, "npm", "run", "build");

  const requireReleased = createRequire(join(checkout, "package.json"));
  const manifest = requireReleased("./package.json");
  for (const folder of bundle(requireReleased("esbuild"), manifest)) {
    for (const name of readdirSync(join(checkout, folder)).filter((name) => /^licen[cs]e/i.test(name)))
      cpSync(join(checkout, folder, name), join(staged, folder.replaceAll("node_modules", "licenses"), name));
  }
  const declarations = readdirSync(join(checkout, "dist"), { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".d.ts"))
    .map((path) => join("dist", path));
  for (const path of ["package.json", "api/cli.md", ...declarations]) cpSync(join(checkout, path), join(staged, path));

  const entries = Object.keys(manifest.exports).filter((subpath) => manifest.exports[subpath].types);
  const exported = entries.map((subpath) => [subpath, Object.keys(requireReleased(join("toolferry", subpath)))]);
  writeFileSync(join(staged, "exports.json"), JSON.stringify(Object.fromEntries(exported), null, 2));

  // With a fixed order, time and owner, the same commit gives the same archive.
  const fixed = ["--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"];
  const folder = join(import.meta.dirname, "..", manifest.version);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "build.tar.gz"), gzipSync(run(staged, "tar", "-c", ...fixed, "."), { level: 9 }));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
