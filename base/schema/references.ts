import type { JsonSchema } from "../../protocol/tool.js";
import { isRecord } from "../../protocol/value.js";
import type { WorkMeter } from "./work-meter.js";

/** The root of a schema, or a part of it with an `$id`: what a reference is relative to. */
export interface Resource {
  uri: string;
  root: JsonSchema;
  anchors: Map<string, JsonSchema>;
  dynamicAnchors: Map<string, JsonSchema>;
}

export interface Target {
  schema: unknown;
  resource: Resource;
}

/** The keywords whose value is a schema, or a list of schemas. */
export const HOLD_SCHEMAS = new Set([
  "allOf",
  "anyOf",
  "oneOf",
  "not",
  "if",
  "then",
  "else",
  "additionalProperties",
  "unevaluatedProperties",
  "propertyNames",
  "prefixItems",
  "items",
  "additionalItems",
  "unevaluatedItems",
  "contains",
]);
/** The keywords whose value is an object of schemas. */
export const NAME_SCHEMAS = new Set([
  "$defs",
  "definitions",
  "properties",
  "patternProperties",
  "dependentSchemas",
  "dependencies",
]);

/** The `$id`s and anchors of one schema. References resolve only within that schema: nothing is fetched or shared. */
export class References {
  readonly root: Resource;
  readonly #byUri = new Map<string, Resource>();
  readonly #byRoot = new Map<unknown, Resource>();

  constructor(
    schema: JsonSchema,
    private readonly draft7: boolean,
    private readonly meter: WorkMeter,
  ) {
    this.root = this.#add("schema://local/", schema);
    // The Map serves as a queue: iteration also visits what is added meanwhile, once each, without recursion.
    const queue = new Map([[schema, this.root]]);
    for (const [parent, outer] of queue) {
      const resource = this.#identify(parent, outer);
      for (const keyword of meter.keysOf(parent)) {
        for (const child of childrenAt(keyword, parent[keyword])) {
          meter.spend(5);
          if (isRecord(child) && !queue.has(child)) queue.set(child, resource);
        }
      }
    }
  }

  /** The resource whose root is `schema`, or else the enclosing resource. */
  resourceOf(schema: unknown, outer: Resource): Resource {
    return this.#byRoot.get(schema) ?? outer;
  }

  /** The target of a reference, or `undefined` if the schema does not contain it. */
  resolve(reference: string, from: Resource): Target | undefined {
    const [address, fragment] = this.#split(reference);
    const resource = address === "" ? from : this.#byUri.get(this.#absolute(address, from));
    const target = resource && this.#find(resource, fragment);
    return target?.schema === undefined ? undefined : target;
  }

  #find(start: Resource, fragment: string): Target {
    if (fragment !== "" && !fragment.startsWith("/")) return { schema: start.anchors.get(fragment), resource: start };
    let resource = start;
    let schema: unknown = start.root;
    for (const token of fragment.split("/").slice(1)) {
      const key = token.replaceAll("~1", "/").replaceAll("~0", "~");
      const found = typeof schema === "object" && schema !== null && Object.hasOwn(schema, key);
      schema = found ? (schema as JsonSchema)[key] : undefined;
      resource = this.resourceOf(schema, resource);
    }
    return { schema, resource };
  }

  #identify(schema: JsonSchema, outer: Resource): Resource {
    const { $id, $anchor, $dynamicAnchor } = schema;
    let resource = outer;
    if (typeof $id === "string" && !(this.draft7 && schema.$ref !== undefined)) {
      const [address, fragment] = this.#split($id);
      if (address !== "") resource = this.#add(this.#absolute(address, outer), schema);
      if (fragment !== "") resource.anchors.set(fragment, schema);
    }
    if (typeof $anchor === "string") resource.anchors.set($anchor, schema);
    if (typeof $dynamicAnchor === "string") {
      resource.anchors.set($dynamicAnchor, schema);
      resource.dynamicAnchors.set($dynamicAnchor, schema);
    }
    return resource;
  }

  #add(uri: string, root: JsonSchema): Resource {
    const resource: Resource = { uri, root, anchors: new Map(), dynamicAnchors: new Map() };
    // Schema generators repeat a subschema together with its `$id`. The first copy is used for all references.
    if (!this.#byUri.has(uri)) this.#byUri.set(uri, resource);
    this.#byRoot.set(root, resource);
    return resource;
  }

  #split(uri: string): [address: string, fragment: string] {
    this.meter.spend(10 + uri.length);
    const hash = uri.indexOf("#");
    if (hash < 0) return [uri, ""];
    const fragment = uri.slice(hash + 1);
    try {
      return [uri.slice(0, hash), decodeURIComponent(fragment)];
    } catch {
      this.meter.spend(200);
      return [uri.slice(0, hash), fragment];
    }
  }

  #absolute(address: string, base: Resource): string {
    // Parsing an international host name is quadratic in its length.
    this.meter.spend(100 + base.uri.length + (address.length * address.length) / 256);
    return URL.canParse(address, base.uri) ? new URL(address, base.uri).href : address;
  }
}

function childrenAt(keyword: string, value: unknown): unknown[] {
  if (HOLD_SCHEMAS.has(keyword)) return Array.isArray(value) ? value : [value];
  return NAME_SCHEMAS.has(keyword) && isRecord(value) ? Object.values(value) : [];
}
