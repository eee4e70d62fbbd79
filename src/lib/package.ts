// postern's own version and files.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

declare const POSTERN_VERSION: string | undefined;

/** Filled in from package.json by the build. */
export const VERSION: string = typeof POSTERN_VERSION === 'string' ? POSTERN_VERSION : '0.0.0';

/** A path inside postern's own package, whether this file runs from the source tree or from a bundle. */
export function inPackage(path: string): string {
  let folder = import.meta.dirname;
  while (!existsSync(join(folder, 'catalog/filesystem')) && dirname(folder) !== folder) folder = dirname(folder);
  return join(folder, path);
}
