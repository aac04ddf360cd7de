import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

/** One DER element. Nothing here is longer than 65,535 bytes. */
function der(tag: number, ...parts: (Buffer | string)[]) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const hex = (digits: string) => Buffer.from(digits, "hex");

/** A new self-signed certificate for 127.0.0.1. Node can read certificates but not write them. */
export function makeCertificate() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const ed25519 = sequence(der(6, hex("2b6570")));
  const name = sequence(der(0x31, sequence(der(6, hex("550403")), der(0x0c, "toolferry test"))));
  const loopbackAltName = sequence(der(6, hex("551d11")), der(4, sequence(der(0x87, hex("7f000001")))));
  const [version3, serial] = [der(0xa0, der(2, hex("02"))), der(2, hex("01"))];
  const validity = sequence(der(0x17, "200101000000Z"), der(0x18, "99991231235959Z"));
  const spki = publicKey.export({ type: "spki", format: "der" });
  const signed = sequence(version3, serial, ed25519, name, validity, name, spki, der(0xa3, sequence(loopbackAltName)));
  const certificate = sequence(signed, ed25519, der(3, hex("00"), sign(null, signed, privateKey)));
  return {
    cert: new X509Certificate(certificate).toString(),
    key: privateKey.export({ type: "pkcs8", format: "pem" }),
  };
}
