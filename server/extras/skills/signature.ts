import { createPrivateKey, createPublicKey, KeyObject, sign, verify } from "node:crypto";
import { parseSkill, type SkillFile, splitSkill } from "./skill-file.js";

/** Why a skill that needs a signature is refused. */
export type SignatureProblem = "unsigned" | "untrusted" | "altered";

/** Trusted public keys, by the key id that a signature holds. */
export type Keyring = ReadonlyMap<string, KeyObject>;

/**
 * The bytes that are signed: every field that affects loading. The label stops a signature from being valid for
 * anything else.
 */
function signedBytes({ name, description, instructions, tools, closed }: SkillFile): Buffer {
  return Buffer.from(JSON.stringify(["toolferry.skill.v1", name, description, instructions, tools.toSorted(), closed]));
}

const idOf = (key: KeyObject): string => key.export({ format: "jwk" }).x ?? "";

function readKey(what: string, given: KeyObject | string, type: "public" | "private"): KeyObject {
  const message = `${what} must be an Ed25519 ${type} key, as a KeyObject or PEM text.`;
  let key: KeyObject;
  try {
    key = given instanceof KeyObject ? given : type === "public" ? createPublicKey(given) : createPrivateKey(given);
  } catch (cause) {
    throw new TypeError(message, { cause });
  }
  if (key.asymmetricKeyType !== "ed25519" || key.type !== type) throw new TypeError(message);
  return key;
}

export function keyringOf(trustedKeys: readonly (KeyObject | string)[]): Keyring {
  const keys = trustedKeys.map((key, index) => readKey(`skills: trustedKeys[${index}]`, key, "public"));
  return new Map(keys.map((key) => [idOf(key), key]));
}

export function signatureProblem(skill: SkillFile, keyring: Keyring): SignatureProblem | undefined {
  if (skill.signature === undefined) return "unsigned";
  const [, id, signature] = /^ed25519:([\w-]{43}):([\w-]{86})$/.exec(skill.signature) ?? [];
  if (!id || !signature) return "altered";
  const key = keyring.get(id);
  if (!key) return "untrusted";
  return verify(null, signedBytes(skill), key, Buffer.from(signature, "base64url")) ? undefined : "altered";
}

/**
 * Returns the text of a SKILL.md with a `signature` in its front matter, in place of any that it had. It covers the
 * name, description, instructions and tools, and whether the skill is closed.
 * @throws ToolferryError with the code `invalid_skill`.
 * @example
 * await writeFile(path, signSkill(await readFile(path, "utf8"), privateKey));
 */
export function signSkill(text: string, privateKey: KeyObject | string): string {
  if (typeof text !== "string") throw new TypeError("signSkill takes the text of a SKILL.md, as a string.");
  const key = readKey("signSkill: privateKey", privateKey, "private");
  const signature = sign(null, signedBytes(parseSkill(text, "signSkill")), key).toString("base64url");
  const { front, body } = splitSkill(text, "signSkill");
  front.set("signature", `ed25519:${idOf(createPublicKey(key))}:${signature}`);
  const signed = `---\n${front.toString({ lineWidth: 0, flowCollectionPadding: false })}---\n${body}`;
  return text.includes("\r\n") ? signed.replaceAll("\n", "\r\n") : signed;
}
