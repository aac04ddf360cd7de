import type { JsonSchema } from "../../protocol/tool.js";
import { isRecord } from "../../protocol/value.js";
import { breakCircles } from "./circles.js";
import { constraintsOf, malformed, numberAt } from "./constraints.js";
import { References, type Resource, type Target } from "./references.js";
import { ANY, type Pattern, Rule, TYPES } from "./rule.js";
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

/** What the compiler needs of its caller. */
export interface CompileOptions {
  patternFor(source: string): Pattern;
  meter: WorkMeter;
  /**
   * Called for each keyword of `schema` that cannot be compiled. That keyword is left out, and all others hold.
   * `isMalformed` tells a slip from what another validator might understand, such as a reference to another document.
   */
  onSkipped?(reason: string, schema: JsonSchema, isMalformed: boolean): void;
}

/** The rule for a whole schema, and the subschema that each rule was made from. */
export interface Compiled {
  rule: Rule;
  sources: ReadonlyMap<Rule, { readonly schema: JsonSchema }>;
}

/** Making a rule costs about this many steps, so a schema may have some 30,000 subschemas. */
const RULE_STEPS = 25;

const ANYTHING = new Rule();
const NOTHING = Object.assign(new Rule(), { kinds: 0 });
/** Stands for a subschema that cannot be compiled. It may have evaluated any property or item, so it counts them all. */
const UNKNOWN = Object.assign(new Rule(), {
  composite: true,
  incomplete: true,
  additionalProperties: ANYTHING,
  items: ANYTHING,
});

const DIALECT = /^https?:\/\/json-schema\.org\/(?:draft-(0[467])\/|draft\/20(?:19-09|20-12)\/)?schema#?$/;

/**
 * Turns a schema into rules, without recursion and without generating code.
 * @throws TooMuchWork
 */
export function compile(schema: JsonSchema, options: CompileOptions): Compiled {
  return new Compiler(schema, options).run();
}

class Compiler {
  /** Also the queue of rules to fill in: iteration visits what is added meanwhile. */
  readonly #places = new Map<Rule, Place>();
  readonly #meter: WorkMeter;
  readonly #draft7: boolean;
  readonly #references: References;
  /** The rule that is being filled in. */
  #current = new Rule();
  /** Whether the current rule has lost a keyword that holds subschemas. */
  #lostSubschemas = false;

  constructor(
    private readonly root: JsonSchema,
    private readonly options: CompileOptions,
  ) {
    this.#meter = options.meter;
    const { $schema } = root;
    const dialect = typeof $schema === "string" ? DIALECT.exec($schema) : null;
    if ($schema !== undefined && !dialect)
      this.#skip(`the dialect ${show($schema)} is neither 2020-12 nor draft-07`, false);
    this.#draft7 = dialect?.[1] !== undefined;
    this.#references = new References(root, this.#draft7, this.#meter);
  }

  run(): Compiled {
    const outer = { resource: this.#references.root, bindings: new AnchorBindings(new Map()) };
    const root = this.#ruleFor("$schema", this.root, outer);
    for (const [rule, place] of this.#places) this.#fill(rule, place);
    for (const rule of this.#places.keys()) if (rule.properties) rule.tags = tagsOf(rule.properties);
    breakCircles(this.#places.keys(), (from) => {
      this.#current = from;
      this.#skip("a circular reference leads back here without reaching into the value", false);
      return UNKNOWN;
    });
    return { rule: root, sources: this.#places };
  }

  readonly #skip = (reason: string, isMalformed = true): undefined => {
    this.#meter.spend(RULE_STEPS);
    this.#current.incomplete = true;
    this.options.onSkipped?.(reason, this.#places.get(this.#current)?.schema ?? this.root, isMalformed);
  };

  #skipSubschemas(reason: string, isMalformed = true): [] {
    this.#skip(reason, isMalformed);
    this.#lostSubschemas = true;
    return [];
  }

  /** Returns an empty rule and queues it to be filled in later, so that circular references need no recursion. */
  #ruleFor(keyword: string, schema: unknown, outer: Omit<Place, "schema">): Rule {
    this.#meter.spend(3);
    if (typeof schema === "boolean") return schema ? ANYTHING : NOTHING;
    if (!isRecord(schema))
      return this.#skip(`"${keyword}" has ${show(schema)} where a schema belongs`, schema !== null) ?? UNKNOWN;
    const resource = this.#references.resourceOf(schema, outer.resource);
    const bindings = this.#enter(resource, outer.bindings);
    let rule = bindings.rules.get(schema);
    if (!rule) {
      this.#meter.spend(RULE_STEPS);
      rule = new Rule();
      bindings.rules.set(schema, rule);
      this.#places.set(rule, { schema, resource, bindings });
    }
    return rule;
  }

  #enter(resource: Resource, outer: AnchorBindings): AnchorBindings {
    if (resource.dynamicAnchors.size === 0) return outer;
    let bindings = outer.inner.get(resource);
    if (!bindings) {
      this.#meter.spend(RULE_STEPS + 4 * (outer.anchors.size + resource.dynamicAnchors.size));
      const anchors = new Map(outer.anchors);
      for (const [name, schema] of resource.dynamicAnchors)
        if (!anchors.has(name)) anchors.set(name, { schema, resource });
      bindings = anchors.size > outer.anchors.size ? new AnchorBindings(anchors) : outer;
      outer.inner.set(resource, bindings);
    }
    return bindings;
  }

  #fill(rule: Rule, place: Place): void {
    const { schema } = place;
    this.#current = rule;
    this.#lostSubschemas = false;
    if (schema.$recursiveRef !== undefined)
      this.#skipSubschemas('"$recursiveRef" is in neither 2020-12 nor draft-07', false);
    rule.allOf = this.#referred("$ref", place);
    // In draft-07 a reference replaces everything beside it.
    if (!this.#draft7 || rule.allOf.length === 0) {
      this.#fillValue(rule, schema);
      this.#fillObject(rule, place);
      this.#fillArray(rule, place);
      this.#fillComposition(rule, place);
      // 2020-12 has split `dependencies` in two, and lets a validator go on honouring it.
      rule.dependents = this.#named("dependencies", place);
      if (!this.#draft7) this.#fillSince2019(rule, place);
    }
    if (this.#lostSubschemas) rule.allOf = [...rule.allOf, UNKNOWN];
    rule.composite =
      rule.incomplete ||
      rule.allOf.length + rule.anyOf.length + rule.oneOf.length + rule.dependents.length > 0 ||
      (rule.not ?? rule.condition ?? rule.unevaluatedProperties ?? rule.unevaluatedItems) !== undefined;
  }

  #fillValue(rule: Rule, schema: JsonSchema): void {
    const { type, pattern } = schema;
    // "any" is a type in draft-03.
    if (type !== undefined && type !== "any") {
      rule.kinds = 0;
      for (const name of Array.isArray(type) && type.length > 0 ? type : [type]) {
        this.#meter.spend(1);
        rule.kinds |= TYPES.get(name) ?? this.#skip(malformed("type", "a JSON type", name)) ?? ANY;
      }
    }
    rule.constraints = constraintsOf(schema, this.#meter, this.#skip);
    if (typeof pattern === "string") rule.pattern = this.options.patternFor(pattern);
    else if (pattern !== undefined) this.#skip(malformed("pattern", "a string", pattern));
  }

  #fillObject(rule: Rule, place: Place): void {
    const { schema } = place;
    const { properties, patternProperties, required } = schema;
    if (properties !== undefined) rule.properties = new Map(this.#named("properties", place));
    if (required !== undefined && typeof required !== "boolean") rule.required = this.#names("required", required);
    // Draft-03 and Swagger's parameters write `required: true` on the property itself.
    const flagged = [...(rule.properties?.keys() ?? [])].filter(
      (key) => Object(Object(properties)[key]).required === true,
    );
    if (flagged.length > 0) rule.required = [...rule.required, ...flagged];
    rule.patternProperties = this.#named("patternProperties", place).map(([text, sub]) => [
      this.options.patternFor(text),
      sub,
    ]);
    // Which properties are additional is known only if the declared ones could be read.
    if ([properties, patternProperties].every((declared) => declared === undefined || isRecord(declared)))
      rule.additionalProperties = this.#one("additionalProperties", place);
    rule.propertyNames = this.#one("propertyNames", place);
  }

  #fillArray(rule: Rule, place: Place): void {
    const { schema } = place;
    // An array of `items` can only mean draft-07's tuple, whichever dialect is declared.
    const isTuple = Array.isArray(schema.items);
    if (isTuple || !this.#draft7) rule.prefixItems = this.#list(isTuple ? "items" : "prefixItems", place);
    // Where `items` begins is known only if `prefixItems` could be read.
    if (isTuple || this.#draft7 || schema.prefixItems === undefined || Array.isArray(schema.prefixItems))
      rule.items = this.#one(isTuple ? "additionalItems" : "items", place);
    const contains = this.#one("contains", place);
    if (!contains) return;
    const bounds: JsonSchema = this.#draft7 ? {} : schema;
    const min = numberAt(bounds, "minContains", this.#skip) ?? (bounds.minContains === undefined ? 1 : 0);
    rule.contains = { rule: contains, min, max: numberAt(bounds, "maxContains", this.#skip) ?? Infinity };
  }

  #fillComposition(rule: Rule, place: Place): void {
    rule.allOf = rule.allOf.concat(this.#list("allOf", place));
    for (const keyword of ["anyOf", "oneOf"] as const) {
      rule[keyword] = this.#list(keyword, place);
      if (Array.isArray(place.schema[keyword]) && rule[keyword].length === 0) this.#skip(`"${keyword}" is empty`);
    }
    rule.not = this.#one("not", place);
    const test = this.#one("if", place);
    if (test) {
      rule.condition = { test, met: this.#one("then", place) ?? ANYTHING, unmet: this.#one("else", place) ?? ANYTHING };
    }
  }

  #fillSince2019(rule: Rule, place: Place): void {
    rule.allOf = rule.allOf.concat(this.#referred("$dynamicRef", place));
    rule.dependents = rule.dependents.concat(
      this.#named("dependentRequired", place),
      this.#named("dependentSchemas", place),
    );
    rule.unevaluatedProperties = this.#one("unevaluatedProperties", place);
    rule.unevaluatedItems = this.#one("unevaluatedItems", place);
  }

  #referred(keyword: "$ref" | "$dynamicRef", { schema, resource, bindings }: Place): Rule[] {
    const reference = schema[keyword];
    if (reference === undefined) return [];
    if (typeof reference !== "string") return this.#skipSubschemas(malformed(keyword, "a string", reference));
    let target = this.#references.resolve(reference, resource);
    if (!target)
      return this.#skipSubschemas(
        `the reference ${show(reference)} leads to nothing in the schema, and nothing is fetched`,
        false,
      );
    const anchor = keyword === "$dynamicRef" && isRecord(target.schema) && target.schema.$dynamicAnchor;
    if (typeof anchor === "string" && reference.endsWith(`#${anchor}`)) target = bindings.anchors.get(anchor) ?? target;
    return [this.#ruleFor(keyword, target.schema, { resource: target.resource, bindings })];
  }

  #one(keyword: string, place: Place): Rule | undefined {
    const schema = place.schema[keyword];
    return schema === undefined ? undefined : this.#ruleFor(keyword, schema, place);
  }

  #list(keyword: string, place: Place): Rule[] {
    const { [keyword]: schemas = [] } = place.schema;
    if (!Array.isArray(schemas)) return this.#skipSubschemas(malformed(keyword, "an array", schemas));
    return schemas.map((schema) => this.#ruleFor(keyword, schema, place));
  }

  #named(keyword: string, place: Place): [string, Rule][] {
    const schemas = place.schema[keyword];
    if (schemas === undefined) return [];
    // PHP writes an empty object as `[]`.
    const isEmptyList = Array.isArray(schemas) && schemas.length === 0;
    if (!isRecord(schemas)) return this.#skipSubschemas(malformed(keyword, "an object", schemas), !isEmptyList);
    const keys = this.#meter.keysOf(schemas).filter((key) => schemas[key] !== undefined);
    return keys.map((key) => {
      const schema = schemas[key];
      const isNames = Array.isArray(schema) && keyword.startsWith("dependen");
      return [key, this.#ruleFor(keyword, isNames ? { required: schema } : schema, place)];
    });
  }

  #names(keyword: string, names: unknown): string[] {
    if (!Array.isArray(names) || names.some((name) => typeof name !== "string")) {
      return this.#skip(malformed(keyword, "an array of names", names)) ?? [];
    }
    this.#meter.spend(names.length);
    return [...names];
  }
}

function tagsOf(properties: ReadonlyMap<string, Rule>): Rule["tags"] {
  return [...properties].flatMap(([key, { constraints }]) =>
    constraints[0]?.choices?.length === 1 ? [[key, constraints[0]] as const] : [],
  );
}
