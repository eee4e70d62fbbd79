import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A path inside postern's own package, whether this file runs from the source tree or from a bundle. */
export function inPackage(path: string): string {
  let folder = import.meta.dirname;
  while (!existsSync(join(folder, 'catalog/filesystem')) && dirname(folder) !== folder) folder = dirname(folder);
  return join(folder, path);
}
