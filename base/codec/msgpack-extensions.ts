/** A value as the JSON codec's text, for what UTF-8 cannot hold: lone surrogates. */
export const EXT_JSON = 1;

/** A string as its UTF-8. The runtime converts these, where the library would go character by character. */
export const EXT_TEXT = 2;

/** From this length on, a string is quicker to write and read as `EXT_TEXT`. */
export const LONG_TEXT = 32;
