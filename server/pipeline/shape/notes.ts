import type { Call } from "../../hook/call.js";

const notes = new WeakMap<Call, Set<string>>();

/** Leaves a note for the model, which is put after the call's result. A repeated note is shown once. */
export function addNote(call: Call, note: string): void {
  notes.set(call, (notes.get(call) ?? new Set<string>()).add(note));
}

export function notesOf(call: Call): string[] | undefined {
  const own = notes.get(call);
  return own && [...own];
}

export function clearNotes(call: Call): void {
  notes.delete(call);
}
