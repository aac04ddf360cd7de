// The few kinds of field that frames are made of. Each checks a value by itself, so that a browser need not load zod,
// and can give the zod schema that accepts the same values.
import type * as z from "zod/mini";
import { isRecord } from "./value.js";

/** The functions of zod/mini that shapes are translated with. */
// biome-ignore format: a list of names
export type Zod = Pick<typeof z,
  "array" | "boolean" | "custom" | "enum" | "gte" | "literal" | "lte" | "maxLength" | "minLength" | "number" | "object" |
  "optional" | "record" | "string" | "union" | "unknown">;

/** Where a value is wrong, outermost key first, and how. */
interface Fault {
  path: (string | number)[];
  text: string;
}

/** What a value must look like. `Schema` is the type of its zod schema, and so gives the type of the value. */
export interface Shape<Schema extends z.ZodMiniType = z.ZodMiniType> {
  faultIn(value: unknown): Fault | undefined;
  toZod(zod: Zod): Schema;
}

export type Fields = Record<string, Shape>;
/** Signatures spell this type out, so that the public declarations hold only zod's types. */
type ZodOf<Of extends Fields> = { [Key in keyof Of]: ReturnType<Of[Key]["toZod"]> };

const wrongType = (expected: string): Fault => ({ path: [], text: `should be of type ${expected}` });
const invalid = (code: string): Fault => ({ path: [], text: `is not valid (${code})` });
const outOfRange = (size: number, min: number, max: number): Fault | undefined =>
  size < min ? invalid("too_small") : size > max ? invalid("too_big") : undefined;
const under = (key: string | number, { path, text }: Fault): Fault => ({ path: [key, ...path], text });

/** What is wrong with `value`, in a few words, or `undefined` if it is valid. */
export function problemIn(shape: Shape, value: unknown): string | undefined {
  const fault = shape.faultIn(value);
  return fault && `${fault.path.join(".") || "it"} ${fault.text}`;
}

/** `max` counts code points. */
export const string = (min: 0 | 1 = 0, max = Infinity): Shape<z.ZodMiniString<string>> => ({
  faultIn(value) {
    if (typeof value !== "string") return wrongType("string");
    const { length } = value;
    return outOfRange(length > max && length <= 2 * max ? [...value].length : length, min, max);
  },
  toZod: (zod) =>
    zod.string().check(...(min ? [zod.minLength(min)] : []), ...(max < Infinity ? [zod.maxLength(max)] : [])),
});

export const number = (min: number, max = Infinity): Shape<z.ZodMiniNumber<number>> => ({
  faultIn: (value) => (Number.isFinite(value) ? outOfRange(value as number, min, max) : wrongType("number")),
  toZod: (zod) => zod.number().check(zod.gte(min), ...(max < Infinity ? [zod.lte(max)] : [])),
});

export const boolean = (): Shape<z.ZodMiniBoolean<boolean>> => ({
  faultIn: (value) => (typeof value === "boolean" ? undefined : wrongType("boolean")),
  toZod: (zod) => zod.boolean(),
});

export const unknown = (): Shape<z.ZodMiniUnknown> => ({ faultIn: () => undefined, toZod: (zod) => zod.unknown() });

export const custom = <T>(test: (value: unknown) => boolean, message?: string): Shape<z.ZodMiniCustom<T, T>> => ({
  faultIn: (value) => (test(value) ? undefined : invalid("custom")),
  toZod: (zod) => zod.custom<T>(test, message),
});

export const literal = <const Text extends string>(text: Text): Shape<z.ZodMiniLiteral<Text>> => ({
  faultIn: (value) => (value === text ? undefined : invalid("invalid_value")),
  toZod: (zod) => zod.literal(text),
});

export const oneOf = <const Text extends string>(texts: readonly Text[]): Shape<z.ZodMiniEnum<{ [T in Text]: T }>> => ({
  faultIn: (value) => (texts.includes(value as Text) ? undefined : invalid("invalid_value")),
  toZod: (zod) => zod.enum(texts) as z.ZodMiniEnum<{ [T in Text]: T }>,
});

export const optional = <Schema extends z.ZodMiniType>(shape: Shape<Schema>): Shape<z.ZodMiniOptional<Schema>> => ({
  faultIn: (value) => (value === undefined ? undefined : shape.faultIn(value)),
  toZod: (zod) => zod.optional(shape.toZod(zod)),
});

export const either = <A extends z.ZodMiniType, B extends z.ZodMiniType>(
  a: Shape<A>,
  b: Shape<B>,
): Shape<z.ZodMiniUnion<readonly [A, B]>> => ({
  faultIn: (value) => (a.faultIn(value) && b.faultIn(value) ? invalid("invalid_union") : undefined),
  toZod: (zod) => zod.union([a.toZod(zod), b.toZod(zod)]),
});

export const array = <Item extends z.ZodMiniType>(item: Shape<Item>, max = Infinity): Shape<z.ZodMiniArray<Item>> => ({
  faultIn(value) {
    if (!Array.isArray(value)) return wrongType("array");
    for (let index = 0; index < value.length; index++) {
      const fault = item.faultIn(value[index]);
      if (fault) return under(index, fault);
    }
    return outOfRange(value.length, 0, max);
  },
  toZod: (zod) => zod.array(item.toZod(zod)).check(...(max < Infinity ? [zod.maxLength(max)] : [])),
});

export const record = <Item extends z.ZodMiniType>(
  item: Shape<Item>,
): Shape<z.ZodMiniRecord<z.ZodMiniString<string>, Item>> => ({
  faultIn(value) {
    if (!isRecord(value)) return wrongType("record");
    for (const [key, each] of Object.entries(value)) {
      const fault = item.faultIn(each);
      if (fault) return under(key, fault);
    }
    return undefined;
  },
  toZod: (zod) => zod.record(zod.string(), item.toZod(zod)),
});

/** Fields that are not named pass, so that a newer peer can add some. */
export function object<Of extends Fields>(
  fields: Of,
): Shape<z.ZodMiniObject<{ [Key in keyof Of]: ReturnType<Of[Key]["toZod"]> }, z.core.$strip>> {
  const entries = Object.entries(fields);
  return {
    faultIn(value) {
      if (typeof value !== "object" || value === null || Array.isArray(value)) return wrongType("object");
      for (const [key, field] of entries) {
        const fault = field.faultIn((value as Record<string, unknown>)[key]);
        if (fault) return under(key, fault);
      }
      return undefined;
    },
    toZod: (zod) => zod.object(zodOfEach(fields, zod)) as z.ZodMiniObject<ZodOf<Of>, z.core.$strip>,
  };
}

export const zodOfEach = <Of extends Fields>(
  shapes: Of,
  zod: Zod,
): { [Key in keyof Of]: ReturnType<Of[Key]["toZod"]> } =>
  Object.fromEntries(Object.entries(shapes).map(([key, shape]) => [key, shape.toZod(zod)])) as ZodOf<Of>;
