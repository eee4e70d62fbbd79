import { pathToFileURL } from 'node:url';

/** Loads a module that was installed on demand. The build keeps this file apart, since cached code cannot `import()`. */
export function importFile<Module>(path: string): Promise<Module> {
  return import(pathToFileURL(path).href);
}
