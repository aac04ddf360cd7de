import type { WireLimits } from "../../protocol/limits.js";
import { MAX_UNFINISHED_FRAMES, overLimit } from "../../protocol/limits.js";
import { DecodeError } from "../codec/codec.js";
import {
  checksum,
  EMPTY_CHECKSUM,
  joinBytes,
  keepable,
  longestFrame,
  MAX_BLOCK_BYTES,
  MIN_PIECE_BYTES,
  type Piece,
  roomForPieces,
  type Unfinished,
} from "./pieces.js";

/** A large frame whose pieces are arriving. It is plain data, so that one server can hand it to another. */
export interface Assembly {
  total: number;
  reply: Piece["reply"];
  /** The bytes so far, unpacked. `undefined` for a frame that was refused, whose pieces are only counted. */
  parts: Uint8Array[] | undefined;
  length: number;
  /** The pieces so far of a deflated block, and their bytes. */
  block: { pieces: Uint8Array[]; length: number } | undefined;
  /** The checksum of the first `partsSummed` parts. Only a resume needs it, so only a resume brings it up to date. */
  checksum: number;
  partsSummed: number;
}

/** Where joined frames go: the inbox of the socket that the pieces came on. */
interface Destination {
  readonly limits: WireLimits;
  joined(message: Uint8Array, reply: Piece["reply"]): void;
  refuse(reply: Piece["reply"], error: DecodeError): void;
}

/** Joins the pieces of large frames. It belongs to a session, so that a frame goes on from where a lost socket left it. */
export class PieceReceiver {
  readonly assemblies = new Map<string, Assembly>();

  /**
   * Takes a piece. If it ends a deflated block, returns the block, which the caller must unpack and give to `inflated`
   * before it handles any later frame.
   * @throws DecodeError
   */
  take(piece: Piece, to: Destination): Uint8Array | undefined {
    const { offset, total, data, inflated, more } = piece;
    const assembly = this.#assemblyFor(piece, to);
    const end = offset + (inflated ?? data.length);
    if (offset !== assembly.length || end > total || (inflated === undefined && (more || assembly.block)))
      throw new DecodeError("a piece is out of order");
    if ((end < total && end - offset < MIN_PIECE_BYTES) || (more && data.length < MIN_PIECE_BYTES))
      throw new DecodeError("only a last piece may be under 1 KiB");
    if (inflated === undefined) return void this.#append(piece, assembly, data, to);

    if (end > roomForPieces(to.limits) && assembly.parts) {
      assembly.parts = undefined;
      to.refuse(assembly.reply, tooLarge("its unpacked size", to.limits));
    }
    const block = assembly.block ?? { pieces: [], length: 0 };
    block.pieces.push(more ? keepable(data) : data);
    block.length += data.length;
    if (inflated > MAX_BLOCK_BYTES || block.length > inflated) throw new DecodeError("a deflated block is too long");
    assembly.block = more ? block : undefined;
    if (more) return undefined;
    return assembly.parts ? joinBytes(block.pieces) : void this.#append(piece, assembly, data, to);
  }

  /**
   * Takes what the block that `piece` ended has unpacked to, or `undefined` if it could not be unpacked.
   * @throws DecodeError
   */
  inflated(piece: Piece, data: Uint8Array | undefined, to: Destination): void {
    const assembly = this.assemblies.get(piece.id);
    if (!assembly || !data || data.length !== piece.inflated)
      throw new DecodeError("a deflated block does not unpack to its stated size");
    this.#append(piece, assembly, data, to);
  }

  /** What to tell the sender on a new socket. Half a deflated block is of no use there, and is dropped. */
  unfinished(): Unfinished[] {
    const unfinished: Unfinished[] = [];
    for (const [id, assembly] of this.assemblies) {
      const { parts, total, length } = assembly;
      assembly.block = undefined;
      if (!parts) this.assemblies.delete(id);
      else {
        for (const part of parts.slice(assembly.partsSummed)) assembly.checksum = checksum(part, assembly.checksum);
        assembly.partsSummed = parts.length;
        unfinished.push({ id, total, offset: length, checksum: assembly.checksum });
      }
    }
    return unfinished;
  }

  #assemblyFor({ id, offset, total, reply }: Piece, to: Destination): Assembly {
    let assembly = this.assemblies.get(id);
    if (offset === 0 && !assembly?.block) {
      assembly = { total, reply, parts: [], length: 0, block: undefined, checksum: EMPTY_CHECKSUM, partsSummed: 0 };
      this.assemblies.set(id, assembly);
    }
    if (!assembly) throw new DecodeError("a piece is out of order");
    // A forward that is sent again has new times at its end, which may change its length.
    assembly.total = total;
    let totals = 0;
    for (const each of this.assemblies.values()) totals += each.total;
    const { size } = this.assemblies;
    if (size > MAX_UNFINISHED_FRAMES || (size > 1 && totals > roomForPieces(to.limits)))
      throw new DecodeError("too much is unfinished at once", true);
    if (total > longestFrame(to.limits) && assembly.parts) {
      assembly.parts = undefined;
      to.refuse(assembly.reply, tooLarge("its size", to.limits));
    }
    return assembly;
  }

  #append({ id, inflated }: Piece, assembly: Assembly, data: Uint8Array, to: Destination): void {
    const { parts } = assembly;
    parts?.push(keepable(data));
    assembly.length += inflated ?? data.length;
    if (assembly.length < assembly.total) return;
    this.assemblies.delete(id);
    if (parts) to.joined(joinBytes(parts), assembly.reply);
  }
}

const tooLarge = (what: string, limits: WireLimits): DecodeError =>
  new DecodeError(overLimit(what, "maxValueBytes", limits), true);
