export { type AdaptiveTimeoutOptions, adaptiveTimeouts } from "./adaptive-timeouts.js";
export { type FinalAnswer, type FinalAnswerOptions, finalAnswer } from "./final-answer.js";
export { type RecordOptions, record } from "./replay/record.js";
export { type Replay, type ReplayOptions, replay } from "./replay/replay.js";
export { type ToolSearchOptions, toolSearch } from "./search/tool-search.js";
export { type SignatureProblem, signSkill } from "./skills/signature.js";
export { type LoadedSkill, type SkillInfo, type SkillOptions, type Skills, skills } from "./skills/skills.js";
export type { Check } from "./work-log.js";
