import { after, type Stage } from "./stage.js";

/** Adds what the model should know besides the result. */
export const addNotes: Stage = (call, next) =>
  after(next(call), (outcome) => {
    for (const note of call.notes ?? []) {
      outcome.content = [...outcome.content, { type: "text", text: `[${note}]` }];
      outcome.text += `\n[${note}]`;
    }
    return outcome;
  });
