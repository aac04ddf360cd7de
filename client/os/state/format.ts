// The bytes of a state file: a header, and then records in the order of writing. See docs/reference/runtimes.md.

import { createHash } from "node:crypto";
import { fstatSync, readSync } from "node:fs";
import { DecodeMeter } from "../../../base/codec/decode-meter.js";
import { fromMsgpack } from "../../../base/codec/msgpack-read.js";
import { toMsgpack } from "../../../base/codec/msgpack-write.js";
import { ToolferryError } from "../../../protocol/errors.js";
import { defaultLimits } from "../../../protocol/limits.js";
import { damaged } from "./errors.js";

/** Raise it for a change that an earlier release would misread. Every earlier version must still open. */
const VERSION = 1;
const MAGIC = "toolferry state\n";
export const HEADER_BYTES = 32;
/** A record's checksum, the length of its key and the length of its value. */
const HEAD_BYTES = 12;
/** A value was within its connection's limits when it was written, and those may be above the defaults. */
const NO_LIMITS = { ...defaultLimits, maxValueItems: Infinity, maxDepth: Infinity };

/** Where a record is in its file. */
export interface Extent {
  offset: number;
  length: number;
  checksum: number;
}

const checksumOf = (bytes: Uint8Array): number => createHash("sha256").update(bytes).digest().readInt32LE();

/** Records are padded to four bytes, so that no checksum straddles two sectors and `tombstone` is written whole. */
const lengthOf = (keyBytes: number, valueBytes: number): number =>
  4 * Math.ceil((HEAD_BYTES + keyBytes + valueBytes) / 4);

/** @param flushed how many of the file's bytes are known to be on the disk */
export function encodeHeader(flushed: number): Buffer {
  const header = Buffer.alloc(HEADER_BYTES, MAGIC);
  header.writeUInt32LE(VERSION, 16);
  header.writeBigUInt64LE(BigInt(flushed), 20);
  header.writeInt32LE(checksumOf(header.subarray(0, 28)), 28);
  return header;
}

export function encodeRecord(key: string, value: unknown): Buffer {
  const [keyBytes, packed] = [Buffer.byteLength(key), toMsgpack(value)];
  const record = Buffer.allocUnsafe(lengthOf(keyBytes, packed.length));
  record.fill(0, record.length - 4);
  record.writeUInt32LE(keyBytes, 4);
  record.writeUInt32LE(packed.length, 8);
  record.write(key, HEAD_BYTES);
  record.set(packed, HEAD_BYTES + keyBytes);
  record.writeInt32LE(checksumOf(record.subarray(4)));
  return record;
}

/** Written over a record's checksum, this deletes the record's key. Deleting thus works on a full disk too. */
export function tombstone({ checksum }: Extent): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeInt32LE(~checksum);
  return bytes;
}

export function readValue(fd: number, path: string, extent: Extent): unknown {
  const record = readBytes(fd, extent.offset, extent.length);
  if (checksumOf(record.subarray(4)) !== extent.checksum) throw damaged(path, "a record has changed on the disk");
  const start = HEAD_BYTES + record.readUInt32LE(4);
  return fromMsgpack(record.subarray(start, start + record.readUInt32LE(8)), new DecodeMeter(NO_LIMITS));
}

export function readBytes(fd: number, offset: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  return bytes.subarray(0, readSync(fd, bytes, 0, length, offset));
}

/**
 * Checks a whole file, and finds each key's record, oldest first. A crash can tear only what was not flushed, so a bad
 * record there ends the file, and a bad record before there is damage.
 */
export function scan(fd: number, path: string): { extents: Map<string, Extent>; end: number } {
  const flushed = readHeader(fd, path);
  const { size } = fstatSync(fd);
  if (size < flushed) throw damaged(path, `it has been cut from ${flushed} bytes to ${size}`);
  const extents = new Map<string, Extent>();
  let offset = HEADER_BYTES;
  while (offset + HEAD_BYTES <= size) {
    const head = readBytes(fd, offset, HEAD_BYTES);
    const length = lengthOf(head.readUInt32LE(4), head.readUInt32LE(8));
    if (offset + length > size) break;
    const record = readBytes(fd, offset, length);
    const [stored, checksum] = [record.readInt32LE(), checksumOf(record.subarray(4))];
    if (stored !== checksum && stored !== ~checksum) break;
    const key = record.toString("utf8", HEAD_BYTES, HEAD_BYTES + head.readUInt32LE(4));
    extents.delete(key);
    if (stored === checksum) extents.set(key, { offset, length, checksum });
    offset += length;
  }
  if (offset < flushed) throw damaged(path, `the record at byte ${offset} does not match its checksum`);
  return { extents, end: offset };
}

function readHeader(fd: number, path: string): number {
  const header = readBytes(fd, 0, HEADER_BYTES);
  const whole = header.length === HEADER_BYTES && header.readInt32LE(28) === checksumOf(header.subarray(0, 28));
  if (!whole || header.toString("latin1", 0, 16) !== MAGIC) throw damaged(path, "its header is missing or altered");
  const version = header.readUInt32LE(16);
  if (version <= VERSION) return Number(header.readBigUInt64LE(20));
  const message = `The state file ${path} has format ${version}, and this toolferry reads up to ${VERSION}.`;
  throw new ToolferryError("state_too_new", `${message} Upgrade toolferry, or use another folder.`);
}
