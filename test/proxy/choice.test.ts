import { proxyAgent } from "toolferry/proxy";
import { expect, test } from "vitest";
import { chooseProxy } from "../../client/proxy/choose.js";
import { setVariables } from "./proxies.js";

test.each([
  ["wss://a.test", { HTTPS_PROXY: "http://p:1", HTTP_PROXY: "q:2", ALL_PROXY: "r:3" }, "http://p:1 (HTTPS_PROXY)"],
  ["https://a.test", { https_proxy: "p:1", HTTPS_PROXY: "q:2" }, "http://p:1 (https_proxy)"],
  ["ws://a.test", { HTTPS_PROXY: "p:1", HTTP_PROXY: "HTTP://u:pw@q/" }, "http://q:80 (HTTP_PROXY)"],
  ["http://a.test", { http_proxy: "", all_proxy: "socks5h://[fd00::1]" }, "socks5h://[fd00::1]:1080 (all_proxy)"],
  ["wss://a.test", { https_proxy: " ", HTTPS_PROXY: '"https://p" ' }, "https://p:443 (HTTPS_PROXY)"],
  ["wss://a.test", { HTTP_PROXY: "p:1" }, undefined],
  ["wss://a.test", { HTTPS_PROXY: "p:1", no_proxy: "a.test" }, undefined],
])("%s with %j goes through %s", (url, variables, label) => {
  setVariables(variables);
  expect(chooseProxy(new URL(url))?.label).toBe(label);
});

test.each([
  [
    "",
    "localhost LOCALHOST. app.localhost 127.8.0.1 [::1] [::ffff:127.0.0.1] 0.0.0.0 [::]",
    "localhost.test 128.0.0.1",
  ],
  ["a.test", "a.test x.y.a.test A.TEST.", "ba.test a.test.b"],
  [" .A.test , *.b.test;c.test. d.test,", "a.test x.a.test x.b.test c.test d.test", "e.test"],
  ["a.test:443,b.test:8443,[fd00::1]:8443", "a.test b.test:8443 [fd00::1]:8443", "a.test:8443 b.test [fd00::1]"],
  ["10.0.0.0/8,192.0.2.*,fd00::/8", "10.9.8.7 192.0.2.9 [fd12::1]", "11.0.0.1 192.0.20.1 [fc00::1] 10.test"],
  ["2.3,192.0.2.1,fd00:0::1,10.0.0.0/99,/", "192.0.2.1 [fd00::1]", "192.0.2.3 192.0.2.10 10.0.0.0"],
  ["x.test,*", "a.test 192.0.2.1", ""],
])("NO_PROXY=%j leaves %s direct, but not %s", (NO_PROXY, direct, proxied) => {
  setVariables({ ALL_PROXY: "p:1", NO_PROXY });
  const hosts = `${direct} ${proxied}`.trim().split(" ");
  expect(hosts.filter((host) => !proxyAgent(`wss://${host}`)).join(" ")).toBe(direct);
});

test("options replace the variables", () => {
  setVariables({ ALL_PROXY: "ftp://p", NO_PROXY: "a.test" });
  expect(proxyAgent("wss://a.test", { proxy: "p:1", noProxy: "" })).toBeDefined();
  expect(proxyAgent("wss://b.test", { noProxy: "b.test" })).toBeUndefined();
  expect(() => proxyAgent("wss://b.test", { ca: "ca.pem" })).toThrow("ca must be the contents of a PEM file");
  expect(() => proxyAgent("b.test")).toThrow("takes the server's URL");
});

test.each([
  "http://u:hunter2/x@p:1",
  "http://u:12#hunter2@p:1",
  "u:hunter2@p:port",
  "ftp://u:hunter2@p",
  "http://p/a.pac",
])("%s is refused without being quoted, but only where it would be used", (HTTPS_PROXY) => {
  setVariables({ HTTPS_PROXY });
  expect(() => proxyAgent("wss://a.test")).toThrow(/^Cannot use HTTPS_PROXY: (?!.*hunter2)/);
  expect(proxyAgent("wss://localhost")).toBeUndefined();
});
