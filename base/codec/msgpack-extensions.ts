/** The extension type for a value written as the JSON codec's text. It carries lone surrogates, which UTF-8 cannot. */
export const EXT_JSON = 1;

/**
 * The extension type for a string as UTF-8. The runtime converts it at once; the library would go character by
 * character.
 */
export const EXT_TEXT = 2;

/** From this length on, a string is quicker to write and read as `EXT_TEXT`. */
export const LONG_TEXT = 32;
