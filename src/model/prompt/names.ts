import { sha256 } from '../../lib/ids.js';

const MAX_LENGTH = 64;

/**
 * Gives each name that fails `legal` an alias that every provider takes. An alias depends on its name alone,
 * unless that would clash, so it stays the same from one request to the next.
 */
export function aliases(names: readonly string[], legal: RegExp): Map<string, string> {
  const taken = new Set(names.filter((name) => legal.test(name)));
  const found = new Map<string, string>();
  for (const name of new Set(names)) {
    if (legal.test(name)) continue;
    const stem = name
      .replace(/\W+/g, '_')
      .replace(/^\d/, '_$&')
      .slice(0, MAX_LENGTH - 7);
    let alias = `${stem}_${sha256(name).slice(0, 6)}`;
    while (taken.has(alias)) alias = `${stem}_${sha256(alias).slice(0, 6)}`;
    taken.add(alias);
    found.set(name, alias);
  }
  return found;
}

export function inverted(map: ReadonlyMap<string, string>): Map<string, string> {
  return new Map([...map].map(([key, value]) => [value, key]));
}

export function renameKeys<T>(
  object: Readonly<Record<string, T>>,
  names: ReadonlyMap<string, string>,
): Record<string, T> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [names.get(key) ?? key, value]));
}
