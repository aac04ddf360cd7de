import { createRequire } from "node:module";

/** A driver's class. The type is loose, so that the package's declarations do not need the driver's own. */
export type DriverClass = new (...args: never[]) => object;

/** The `driver` option, or else the optional peer dependency `name`. The error says which package `owner` needs. */
export function loadDriver<Driver>(owner: string, name: string, given?: DriverClass): Driver {
  if (typeof given === "function") return given as Driver;
  const option = `the default export of ${name}`;
  if (given !== undefined) throw new TypeError(`${owner}: driver must be a class, ${option}.`);
  // A bundler that writes CommonJS leaves `import.meta` empty.
  const require = createRequire(import.meta.url ?? __filename);
  try {
    require.resolve(name);
  } catch (cause) {
    const remedy = `Install it with: npm install ${name}\nIn a bundle, pass ${option} as the option driver.`;
    throw new Error(`${owner} needs the package ${name}. ${remedy}`, { cause });
  }
  return require(name);
}
