import { isBytes } from "../protocol/value.js";
import { mustBe } from "./options.js";

const isPem = (value: unknown): boolean =>
  isBytes(value) ? isPem(new TextDecoder().decode(value)) : typeof value === "string" && value.includes("-----BEGIN ");

/** Checks certificates or keys. Given a file's path as `ca`, Node would say nothing and trust nobody. */
export const checkPem = mustBe("the contents of a PEM file, not its path", (value) => [value].flat().every(isPem));
