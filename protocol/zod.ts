// biome-ignore format: a list of names
import {
  array, boolean, custom, enum as enumOf, gte, literal, lte, maxLength, minLength, number, object, optional, record, string, union, unknown,
} from "zod/mini";
import type { Zod } from "./shape.js";

/** For `toZod`. Passing the whole module instead would keep all of zod in a bundle. */
// biome-ignore format: a list of names
export const zod: Zod = {
  array, boolean, custom, enum: enumOf, gte, literal, lte, maxLength, minLength, number, object, optional, record, string, union, unknown,
};
