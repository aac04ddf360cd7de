import type { JsonSchema } from "../../protocol/tool.js";
import { isRecord } from "../../protocol/value.js";
import { constraintsOf, malformed, numberAt } from "./constraints.js";
import { References, type Resource, type Target } from "./references.js";
import { type Pattern, Rule, TYPES, Unusable } from "./rule.js";
import { show } from "./wording.js";
import type { WorkMeter } from "./work-meter.js";

/**
 * The `$dynamicAnchor`s that a `$dynamicRef` resolves to at some place in the schema. A subschema is compiled once for
 * each set of bindings that reaches it, so evaluation need not track them. Nearly every schema has only one set.
 */
class AnchorBindings {
  readonly rules = new Map<JsonSchema, Rule>();
  readonly inner = new Map<Resource, AnchorBindings>();
  constructor(readonly anchors: ReadonlyMap<string, Target>) {}
}

interface Place {
  schema: JsonSchema;
  resource: Resource;
  bindings: AnchorBindings;
}

/** Making a rule costs about this many steps, so a schema may have some 30,000 subschemas. */
const RULE_STEPS = 25;

const ANYTHING = new Rule();
const NOTHING = Object.assign(new Rule(), { kinds: 0 });

/**
 * Turns a schema into rules, without recursion and without generating code.
 * @throws Unusable, TooMuchWork
 */
export function compile(schema: JsonSchema, patternFor: (source: string) => Pattern, meter: WorkMeter): Rule {
  if (!isRecord(schema)) throw new Unusable(`it is ${show(schema)}`);
  return new Compiler(schema, patternFor, meter).run();
}

function isDraft7({ $schema }: JsonSchema): boolean {
  if ($schema === undefined) return false;
  const dialect = /^https?:\/\/json-schema\.org\/(?:draft-(0[467])\/|draft\/20(?:19-09|20-12)\/)?schema#?$/;
  const match = typeof $schema === "string" && dialect.exec($schema);
  if (!match) throw new Unusable(`its dialect ${show($schema)} is neither 2020-12 nor draft-07`);
  return match[1] !== undefined;
}

class Compiler {
  private readonly queue: [Rule, Place][] = [];
  private readonly draft7: boolean;
  private readonly references: References;

  constructor(
    private readonly root: JsonSchema,
    private readonly patternFor: (source: string) => Pattern,
    private readonly meter: WorkMeter,
  ) {
    this.draft7 = isDraft7(root);
    this.references = new References(root, this.draft7, this.meter);
  }

  run(): Rule {
    const root = this.ruleFor("$schema", this.root, {
      resource: this.references.root,
      bindings: new AnchorBindings(new Map()),
    });
    for (const [rule, place] of this.queue) this.fill(rule, place);
    for (const [rule] of this.queue) if (rule.properties) rule.tags = tagsOf(rule.properties);
    return root;
  }

  /** Returns an empty rule and queues it to be filled in later, so that circular references need no recursion. */
  private ruleFor(keyword: string, schema: unknown, outer: Omit<Place, "schema">): Rule {
    this.meter.spend(3);
    if (typeof schema === "boolean") return schema ? ANYTHING : NOTHING;
    if (!isRecord(schema)) throw new Unusable(`"${keyword}" has ${show(schema)} where a schema belongs`);
    const resource = this.references.resourceOf(schema, outer.resource);
    const bindings = this.enter(resource, outer.bindings);
    let rule = bindings.rules.get(schema);
    if (!rule) {
      this.meter.spend(RULE_STEPS);
      rule = new Rule();
      bindings.rules.set(schema, rule);
      this.queue.push([rule, { schema, resource, bindings }]);
    }
    return rule;
  }

  private enter(resource: Resource, outer: AnchorBindings): AnchorBindings {
    if (resource.dynamicAnchors.size === 0) return outer;
    let bindings = outer.inner.get(resource);
    if (!bindings) {
      this.meter.spend(RULE_STEPS + 4 * (outer.anchors.size + resource.dynamicAnchors.size));
      const anchors = new Map(outer.anchors);
      for (const [name, schema] of resource.dynamicAnchors)
        if (!anchors.has(name)) anchors.set(name, { schema, resource });
      bindings = anchors.size > outer.anchors.size ? new AnchorBindings(anchors) : outer;
      outer.inner.set(resource, bindings);
    }
    return bindings;
  }

  private fill(rule: Rule, place: Place): void {
    const { schema } = place;
    if (schema.$recursiveRef !== undefined) throw new Unusable('"$recursiveRef" is in neither 2020-12 nor draft-07');
    rule.allOf = this.referred("$ref", place);
    // In draft-07 a reference replaces everything beside it.
    if (!this.draft7 || rule.allOf.length === 0) {
      this.fillValue(rule, schema);
      this.fillObject(rule, place);
      this.fillArray(rule, place);
      this.fillComposition(rule, place);
      if (this.draft7) rule.dependents = this.named("dependencies", place);
      else this.fillSince2019(rule, place);
    }
    rule.composite =
      rule.allOf.length + rule.anyOf.length + rule.oneOf.length + rule.dependents.length > 0 ||
      (rule.not ?? rule.condition ?? rule.unevaluatedProperties ?? rule.unevaluatedItems) !== undefined;
  }

  private fillValue(rule: Rule, schema: JsonSchema): void {
    const { type, pattern } = schema;
    if (type !== undefined) {
      rule.kinds = 0;
      for (const name of Array.isArray(type) && type.length > 0 ? type : [type]) {
        this.meter.spend(1);
        if (!TYPES.has(name)) throw malformed("type", "a JSON type", name);
        rule.kinds |= TYPES.get(name) ?? 0;
      }
    }
    rule.constraints = constraintsOf(schema, this.meter);
    if (pattern === undefined) return;
    if (typeof pattern !== "string") throw malformed("pattern", "a string", pattern);
    rule.pattern = this.patternFor(pattern);
  }

  private fillObject(rule: Rule, place: Place): void {
    const { properties, required } = place.schema;
    if (properties !== undefined) rule.properties = new Map(this.named("properties", place));
    if (required !== undefined) rule.required = this.names("required", required);
    rule.patternProperties = this.named("patternProperties", place).map(([text, sub]) => [this.patternFor(text), sub]);
    rule.additionalProperties = this.one("additionalProperties", place);
    rule.propertyNames = this.one("propertyNames", place);
  }

  private fillArray(rule: Rule, place: Place): void {
    const { schema } = place;
    // An array of `items` can only mean draft-07's tuple, whichever dialect is declared.
    const isTuple = Array.isArray(schema.items);
    if (isTuple || !this.draft7) rule.prefixItems = this.list(isTuple ? "items" : "prefixItems", place);
    rule.items = this.one(isTuple ? "additionalItems" : "items", place);
    const contains = this.one("contains", place);
    if (!contains) return;
    const bounds = this.draft7 ? {} : schema;
    const min = numberAt(bounds, "minContains") ?? 1;
    rule.contains = { rule: contains, min, max: numberAt(bounds, "maxContains") ?? Infinity };
  }

  private fillComposition(rule: Rule, place: Place): void {
    rule.allOf = rule.allOf.concat(this.list("allOf", place));
    for (const keyword of ["anyOf", "oneOf"] as const) {
      rule[keyword] = this.list(keyword, place);
      if (place.schema[keyword] && rule[keyword].length === 0) throw new Unusable(`"${keyword}" is empty`);
    }
    rule.not = this.one("not", place);
    const test = this.one("if", place);
    if (test) {
      rule.condition = { test, met: this.one("then", place) ?? ANYTHING, unmet: this.one("else", place) ?? ANYTHING };
    }
  }

  private fillSince2019(rule: Rule, place: Place): void {
    rule.allOf = rule.allOf.concat(this.referred("$dynamicRef", place));
    rule.dependents = this.named("dependentRequired", place).concat(this.named("dependentSchemas", place));
    rule.unevaluatedProperties = this.one("unevaluatedProperties", place);
    rule.unevaluatedItems = this.one("unevaluatedItems", place);
  }

  private referred(keyword: "$ref" | "$dynamicRef", { schema, resource, bindings }: Place): Rule[] {
    const reference = schema[keyword];
    if (reference === undefined) return [];
    if (typeof reference !== "string") throw malformed(keyword, "a string", reference);
    let target = this.references.resolve(reference, resource);
    const anchor = keyword === "$dynamicRef" && isRecord(target.schema) && target.schema.$dynamicAnchor;
    if (typeof anchor === "string" && reference.endsWith(`#${anchor}`)) target = bindings.anchors.get(anchor) ?? target;
    return [this.ruleFor(keyword, target.schema, { resource: target.resource, bindings })];
  }

  private one(keyword: string, place: Place): Rule | undefined {
    const schema = place.schema[keyword];
    return schema === undefined ? undefined : this.ruleFor(keyword, schema, place);
  }

  private list(keyword: string, place: Place): Rule[] {
    const { [keyword]: schemas = [] } = place.schema;
    if (!Array.isArray(schemas)) throw malformed(keyword, "an array", schemas);
    return schemas.map((schema) => this.ruleFor(keyword, schema, place));
  }

  private named(keyword: string, place: Place): [string, Rule][] {
    const schemas = place.schema[keyword];
    if (schemas === undefined) return [];
    if (!isRecord(schemas)) throw malformed(keyword, "an object", schemas);
    const keys = this.meter.keysOf(schemas).filter((key) => schemas[key] !== undefined);
    return keys.map((key) => {
      const schema = schemas[key];
      const isNames = Array.isArray(schema) && keyword.startsWith("dependen");
      return [key, this.ruleFor(keyword, isNames ? { required: schema } : schema, place)];
    });
  }

  private names(keyword: string, names: unknown): string[] {
    if (!Array.isArray(names) || names.some((name) => typeof name !== "string")) {
      throw malformed(keyword, "an array of names", names);
    }
    this.meter.spend(names.length);
    return [...names];
  }
}

function tagsOf(properties: ReadonlyMap<string, Rule>): Rule["tags"] {
  return [...properties].flatMap(([key, { constraints }]) =>
    constraints[0]?.choices?.length === 1 ? [[key, constraints[0]] as const] : [],
  );
}
