import { checkId, checkKeys } from "../../base/options.js";
import { canonical, copyValue } from "../../base/values.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Value } from "../../protocol/value.js";

/** Whom `conversation.dismiss` is for. */
export interface Invitee {
  subject: string;
  /** The name that the device stands by with. Without it, all of the subject's devices. */
  device?: string;
}

/** What `conversation.invite` takes. */
export interface InviteOptions extends Invitee {
  /** Any small JSON value, which the device's `join` is given: the folder that the chat is about, say. */
  context?: unknown;
}

// These shapes are stored: add to them, never change them.

/** A note. With `dismissed`, it excepts one device from an invitation to all of its subject's. */
export interface InvitationNote {
  subject: string;
  device?: string | undefined;
  context?: Value | undefined;
  dismissed?: true | undefined;
}

/** A note of the tools that a device last offered in the conversation. */
export interface OfferNote {
  subject: string;
  device: string;
  /** The key of the definitions in the table `tools`. */
  tools: string;
  writtenAt: number;
}

type Noted = ReadonlyMap<string, Value> | undefined;

/** Invitations and exceptions in one conversation. */
const MAX_INVITATIONS = 1000;

const invitationKey = (subject: string, device?: string): string =>
  `invitation/${JSON.stringify([subject, device ?? null])}`;
export const offerKey = (subject: string, device: string): string => `offer/${JSON.stringify([subject, device])}`;

/** The invitation that covers a device, or a listener without a name, if one does. */
export function invitationFor(noted: Noted, subject: string, device: string | undefined): InvitationNote | undefined {
  const found = noted?.get(invitationKey(subject, device)) ?? noted?.get(invitationKey(subject));
  const note = found as InvitationNote | undefined;
  return note?.dismissed ? undefined : note;
}

export const invitationsIn = (noted: Noted): InvitationNote[] =>
  notesOf<InvitationNote>(noted, "invitation/").filter(({ dismissed }) => !dismissed);

export const offersIn = (noted: Noted): OfferNote[] =>
  notesOf<OfferNote>(noted, "offer/").filter(({ subject, device }) => invitationFor(noted, subject, device));

function notesOf<Note>(noted: Noted, prefix: string): Note[] {
  const notes: Note[] = [];
  for (const [key, note] of noted ?? []) if (key.startsWith(prefix)) notes.push(note as Note);
  return notes;
}

function checkRoom(noted: Noted, key: string, advice = ""): void {
  if (noted?.has(key) || notesOf(noted, "invitation/").length < MAX_INVITATIONS) return;
  throw new ToolferryError("limit_reached", `A conversation can have ${MAX_INVITATIONS} invitations.${advice}`);
}

/** The notes to write for a device's offer. The subject's oldest offers go, so that at most `most` remain. */
export function offering(noted: Noted, offer: OfferNote, most: number): Map<string, Value | undefined> {
  const { subject, device } = offer;
  const others = notesOf<OfferNote>(noted, "offer/").filter(
    (each) => each.subject === subject && each.device !== device,
  );
  const oldest = others.sort((a, b) => a.writtenAt - b.writtenAt).slice(0, Math.max(0, others.length + 1 - most));
  const changes = new Map<string, Value | undefined>(oldest.map((each) => [offerKey(subject, each.device), undefined]));
  return changes.set(offerKey(subject, device), { ...offer });
}

/** The notes to write for an `invite`. There are none if it repeats what stands. */
export function inviting(noted: Noted, { subject, device, context }: InvitationNote): Map<string, Value | undefined> {
  const changes = new Map<string, Value | undefined>();
  const key = invitationKey(subject, device);
  const note = copyValue({ subject, device, context });
  if (canonical(noted?.get(key)) !== canonical(note)) changes.set(key, note);
  checkRoom(noted, key);
  for (const other of device === undefined ? notesOf<InvitationNote>(noted, "invitation/") : []) {
    if (other.subject === subject && other.dismissed) changes.set(invitationKey(subject, other.device), undefined);
  }
  return changes;
}

/** The notes to write for a `dismiss`. */
export function dismissing(noted: Noted, { subject, device }: Invitee): Map<string, Value | undefined> {
  const changes = new Map<string, Value | undefined>();
  for (const [key, value] of noted ?? []) {
    const note = value as unknown as InvitationNote | OfferNote;
    if (note.subject === subject && (device === undefined || note.device === device)) changes.set(key, undefined);
  }
  if (device !== undefined && noted?.has(invitationKey(subject))) {
    const key = invitationKey(subject, device);
    checkRoom(noted, key, " Dismissing one device counts as one: dismiss the whole subject instead.");
    changes.set(key, { subject, device, dismissed: true });
  }
  return changes;
}

export function checkInvitee(owner: string, options: Invitee, more: string[] = []): void {
  checkKeys(owner, options, ["subject", "device", ...more]);
  checkId(`${owner}: subject`, options.subject);
  if (options.device !== undefined) checkId(`${owner}: device`, options.device);
}
