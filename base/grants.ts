// What a standing grant covers, for the grants of a listener and of the server alike.

import type { Preparation } from "../protocol/tool.js";
import { canonical } from "./values.js";

/** One thing that a person can allow for a conversation. It is stored as it is, so it can gain only optional fields. */
export interface KeyedGrant {
  key: string;
  /** What it covers, in the words that the person was shown. */
  covers: string;
}

/** What "allow for this conversation" would do for one call. */
export interface GrantOffer {
  /** The grants that the call still lacks. */
  grants: KeyedGrant[];
  /** All of them in one phrase. */
  covers: string;
  /** The grant that the person may choose in their place. */
  allEdits?: KeyedGrant;
}

interface DescribedCall {
  name: string;
  args: unknown;
  prepared: Preparation;
}

/** Past this limit a conversation's oldest grant is dropped, and the calls that it covered need approval again. */
export const MAX_GRANTS = 1000;

const ALL_EDITS: KeyedGrant = { key: "edits", covers: "all edits inside the workspace, except to dotfiles" };

const isExact = ({ effect, caution }: Preparation): boolean => effect === "destructive" || Boolean(caution);

/**
 * Whether an approval becomes a grant. A grant for exact arguments is not made if the person edited them, since it
 * would cover the arguments that they rejected.
 */
export function makesGrant({ scope, args }: { scope?: string; args?: unknown }, shown: Preparation): boolean {
  return scope === "conversation" && (args === undefined || !isExact(shown));
}

/** The grants that an approval for the conversation makes. */
export const chosenGrants = (offer: GrantOffer, allEdits: boolean | undefined): KeyedGrant[] =>
  allEdits && offer.allEdits ? [offer.allEdits] : offer.grants;

function kindGrant({ name, prepared }: DescribedCall, kind: string | undefined): KeyedGrant {
  const covers = `calls of "${name}"${kind ? ` (${kind})` : ""} that are not destructive`;
  return { key: canonical([name, prepared.effect, "kind", kind ?? null]), covers };
}

/** Covers other calls of the tool and kind, or only the very same call if that is destructive or has a caution. */
function wholeGrant(call: DescribedCall): KeyedGrant {
  const { name, args, prepared } = call;
  if (!isExact(prepared)) return kindGrant(call, prepared.kind);
  return { key: canonical([name, prepared.effect, "args", args]), covers: `"${name}" with exactly these arguments` };
}

/** The kinds of a command line's changes, if each change has one. */
function kindsOf({ prepared }: DescribedCall): string[] {
  const kinds = (prepared.parts ?? []).filter(({ effect }) => effect !== "read").map(({ kind }) => kind);
  return !isExact(prepared) && kinds.every((kind) => kind !== undefined) ? [...new Set(kinds)].sort() : [];
}

/** Whether a grant for all edits covers the changes of these kinds, or with no kinds the whole call. */
function areEdits({ prepared }: DescribedCall, kinds: string[]): boolean {
  if (kinds.length === 0) return prepared.editsFiles === true && !isExact(prepared);
  return (prepared.parts ?? []).every(
    ({ kind, editsFiles }) => editsFiles || kind === undefined || !kinds.includes(kind),
  );
}

/** Every grant that could help to cover a call. */
export function usefulGrants(call: DescribedCall): KeyedGrant[] {
  const grants = [wholeGrant(call), ALL_EDITS, ...kindsOf(call).map((kind) => kindGrant(call, kind))];
  return [...new Map(grants.map((grant) => [grant.key, grant])).values()];
}

/** What a person who holds no grant is offered. */
export const wholeOffer = (call: DescribedCall): GrantOffer => offerOf(call, kindsOf(call));

/** What a call lacks beyond the grants that are held, or `undefined` if they cover it. */
export function missingGrants(call: DescribedCall, isHeld: (key: string) => boolean): GrantOffer | undefined {
  if (isHeld(wholeGrant(call).key)) return undefined;
  const edits = isHeld(ALL_EDITS.key);
  const kinds = kindsOf(call);
  if (kinds.length === 0) return edits && areEdits(call, []) ? undefined : offerOf(call, []);
  const missing = kinds.filter((kind) => !isHeld(kindGrant(call, kind).key) && !(edits && areEdits(call, [kind])));
  return missing.length === 0 ? undefined : offerOf(call, missing);
}

function offerOf(call: DescribedCall, kinds: string[]): GrantOffer {
  const together = kinds.length > 0 ? kindGrant(call, kinds.join(", ")) : wholeGrant(call);
  const grants = kinds.length > 0 ? kinds.map((kind) => kindGrant(call, kind)) : [together];
  return { grants, covers: together.covers, ...(areEdits(call, kinds) && { allEdits: ALL_EDITS }) };
}
