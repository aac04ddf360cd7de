import { type Assets, loadAssets } from "./assets.js";

const ROUTES = new Map<string, [keyof Assets, string]>([
  ["/", ["html", "text/html"]],
  ["/console.js", ["script", "text/javascript"]],
  ["/console.css", ["style", "text/css"]],
  ["/console.svg", ["icon", "image/svg+xml"]],
]);

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  // In a frame, another site could trick a person into clicking Allow.
  "frame-ancestors 'none'",
  // With no Trusted Types policy allowed, the browser refuses every way of turning a string into markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "permissions-policy": "camera=(), microphone=(), geolocation=()",
  "cache-control": "no-cache",
};

let assets: Promise<Assets> | undefined;

/** The response for the console's page or an asset, or `undefined` for any other path. No asset holds a secret. */
export async function consoleResponse(pathname: string): Promise<Response | undefined> {
  const route = ROUTES.get(pathname);
  if (!route) return undefined;
  const [name, type] = route;
  assets ??= loadAssets();
  return new Response((await assets)[name], { headers: { ...HEADERS, "content-type": `${type}; charset=utf-8` } });
}
