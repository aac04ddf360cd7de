import { createRequire } from "node:module";

/** Loads an optional peer dependency, or says which package `owner` needs. */
export function loadDriver<Driver>(owner: string, name: string): Driver {
  const require = createRequire(import.meta.url);
  try {
    require.resolve(name);
  } catch (cause) {
    throw new Error(`${owner} needs the package ${name}. Install it with: npm install ${name}`, { cause });
  }
  return require(name);
}
