export interface Occurrences {
  /** The starts of the first matches that do not overlap, from left to right. */
  starts: number[];
  /** The number of matches, overlapping ones included: `aa` is not unique in `aaa`. */
  count: number;
}

/**
 * Finds `wanted` in `text`, and keeps at most `most` positions. This is Knuth-Morris-Pratt, because `indexOf` takes
 * quadratic time on repetitive text, such as rows of zeros, and would stall every other call.
 */
export function findOccurrences(text: string, wanted: string, most: number): Occurrences {
  const fallback = new Int32Array(wanted.length + 1);
  const extend = (matched: number, code: number): number => {
    let length = matched;
    while (length > 0 && wanted.charCodeAt(length) !== code) length = fallback[length] ?? 0;
    return wanted.charCodeAt(length) === code ? length + 1 : 0;
  };
  for (let index = 1; index < wanted.length; index++) {
    fallback[index + 1] = extend(fallback[index] ?? 0, wanted.charCodeAt(index));
  }

  const starts: number[] = [];
  let count = 0;
  for (let index = 0, matched = 0, free = 0; index < text.length; index++) {
    matched = extend(matched, text.charCodeAt(index));
    if (matched < wanted.length) continue;
    count++;
    const start = index + 1 - matched;
    if (start >= free && starts.length < most) {
      starts.push(start);
      free = index + 1;
    }
    matched = fallback[matched] ?? 0;
  }
  return { starts, count };
}
