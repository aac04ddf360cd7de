/** Stop words. In a query phrased as a question they would outweigh the few words that say what a tool does. */
const FILLER = new Set(
  `a about all an and any are as at be been but by can could did do does don for from had has have how i if in into is
  it its m me my need of on one or our please s should so some someone such t that the their them then there these they
  this those to tool tools us want was we were what when where which while will with would you your`.split(/\s+/),
);

/** Splits at punctuation and inside `camelCase`, which also stays whole so that "github" finds "GitHub". */
function words(text: string): string[] {
  // Chinese and Japanese have no spaces, so each character stands as a word.
  const spaced = text.normalize("NFKC").replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu, " $& ");
  return (spaced.match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).flatMap((word) => {
    const parts = word.split(/(?<=\p{Ll})(?=\p{Lu})/u);
    return parts.length > 1 ? [word, ...parts] : word;
  });
}

/** Takes off English endings, so that "creates", "creating" and "creation" match. The result need not be a word. */
function stem(word: string): string {
  return word
    .replace(/(?<=..)(?:ie[sd]|ily)$/, "y")
    .replace(/(?<=..[^su])s$/, "")
    .replace(/(?<=[aeiouy].*)(?<=...)(?:ing|(?<!e)ed)$/, "")
    .replace(/(?<=....)(?:ment|ly|(?<=[st])ion)$/, "")
    .replace(/(?<=...)(?:ility|le)$/, "l")
    .replace(/(?<=...)e$/, "")
    .replace(/(?<=..)([^aeiou])\1$/, "$1");
}

/** The forms in which a text's words are indexed and looked for. */
export function termsOf(text: string): string[] {
  return words(text)
    .map((word) => word.toLowerCase())
    .filter((word) => !FILLER.has(word) && word.length <= 64)
    .map(stem);
}
