/** Reads a leading `~` as the home folder. `~\` counts only with `backslashToo`, since a POSIX name may start so. */
export const expandHome = (path: string, home: string, backslashToo = false): string =>
  path.replace(backslashToo ? /^~(?=[\\/]|$)/ : /^~(?=\/|$)/, () => home);
