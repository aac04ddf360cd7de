export { diskFileSystem } from "./files/disk.js";
export type { FileSystem } from "./files/file-system.js";
export { type OsToolsOptions, osTools } from "./os-tools.js";
