/**
 * The extension type for a value written as the JSON codec's text. It carries lone surrogates, which UTF-8 cannot,
 * and results with many items, which the runtime parses quicker than `fromMsgpack` reads them.
 */
export const EXT_JSON = 1;

/**
 * The extension type for a string as UTF-8. The runtime converts it at once; most msgpack libraries go character by
 * character.
 */
export const EXT_TEXT = 2;

/** Never sent: the scanner puts it in the place of a value that is over `maxObjectKeys`. */
export const EXT_TOO_MANY_KEYS = 127;

/** From this length on, a string is quicker to write and read as `EXT_TEXT`. */
export const LONG_TEXT = 32;
