export * from "../base/bounded-map.js";
