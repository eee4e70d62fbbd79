declare const POSTERN_VERSION: string | undefined;

/** Filled in from package.json by the build. */
export const VERSION: string = typeof POSTERN_VERSION === 'string' ? POSTERN_VERSION : '0.0.0';
