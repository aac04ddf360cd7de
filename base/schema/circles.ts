import type { Rule } from "./rule.js";

/**
 * Finds each reference that leads back to its own rule without reaching into the value, which no check could finish,
 * and puts the rule that `replacement` gives in its place.
 */
export function breakCircles(rules: Iterable<Rule>, replacement: (from: Rule) => Rule): void {
  const visits = new Map<Rule, "open" | "closed">();
  // A depth-first search with a stack of its own, since an untrusted schema may be very deep.
  const stack = Array.from(rules, (rule): [Rule, "open" | "closed"] => [rule, "open"]).reverse();
  for (let top = stack.pop(); top; top = stack.pop()) {
    const [rule, visit] = top;
    if (!rule.composite || (visit === "open" && visits.has(rule))) continue;
    visits.set(rule, visit);
    if (visit === "closed") continue;
    stack.push([rule, "closed"]);
    mapSameValueRules(rule, (sub) => {
      if (visits.get(sub) === "open") return replacement(rule);
      stack.push([sub, "open"]);
      return sub;
    });
  }
}

/** Replaces each subschema that applies to the same value as `rule` does. */
function mapSameValueRules(rule: Rule, map: (sub: Rule) => Rule): void {
  for (const list of ["allOf", "anyOf", "oneOf"] as const) rule[list] = rule[list].map(map);
  rule.dependents = rule.dependents.map(([key, sub]) => [key, map(sub)]);
  const { not, condition } = rule;
  rule.not = not && map(not);
  rule.condition = condition && { test: map(condition.test), met: map(condition.met), unmet: map(condition.unmet) };
}
