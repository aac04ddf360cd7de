export { type ProxyOptions, proxyAgent } from "./agent.js";
