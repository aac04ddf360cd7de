// In a browser bundle, the `browser` field of package.json puts hot-paths.browser.ts in the place of this file.
export { readHot } from "./hot-read.js";
export { writeHot } from "./hot-write.js";
export { msgpackToJson } from "./msgpack-to-json.js";
