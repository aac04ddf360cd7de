export { type FinalAnswer, type FinalAnswerOptions, finalAnswer } from "./final-answer.js";
export type { Check } from "./work-log.js";
