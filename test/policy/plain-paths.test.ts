import fc from "fast-check";
import { expect, test } from "vitest";
import { loosePaths, normalPaths } from "../../base/paths/normal-path.js";

const name = fc.oneof(
  fc.string({ unit: fc.constantFrom(..."ac1_-.@#+=,()[]"), minLength: 1, maxLength: 3 }),
  fc.constantFrom("mnt", "cygdrive", "c", "c:", "a:b", ".", "..", "~", "$HOME", ""),
);
const path = fc
  .tuple(fc.constantFrom("", "/"), fc.array(name, { minLength: 2, maxLength: 4 }))
  .map(([start, names]) => start + names.join("/"));

// A path that ends in `/.` never takes the short cut, and names the same file. `/c` is left out, which may be a drive.
test("the short cut for plain paths gives the readings that the long way gives", () => {
  const agrees = (given: string) => {
    fc.pre(!/^\/[a-z]\/?$/.test(given));
    for (const read of [loosePaths, normalPaths]) expect(read(given)).toEqual(read(`${given}/.`));
  };
  const long = [127, 128, 129].flatMap((count): [string][] => [["/a".repeat(count)], [`a${"/a".repeat(count - 1)}`]]);
  fc.assert(fc.property(path, agrees), { seed: 20261229, numRuns: 5000, examples: long });
});
