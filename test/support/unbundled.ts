import manifest from "../../package.json" with { type: "json" };

/** package.json for a dist/ that is compiled but not bundled: each entry leads to its own module, in Node too. */
export const UNBUNDLED_MANIFEST = JSON.stringify(manifest, (_key, value) =>
  typeof value === "string" && value.startsWith("./dist/node/") ? undefined : value,
);
