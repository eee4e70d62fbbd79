// Config values that remember their file and line through a merge.
import type { Key } from '../keys/key.js';
import { root } from '../keys/root.js';
import type { Literal, Path, Value } from '../yaml.js';
import type { Layer } from './chain.js';

/** A value that knows where it, and each of its parts, was written. */
export interface Located {
  readonly layer: Layer;
  /** In that file, and in its spelling. */
  readonly path: Path;
  readonly value: null | string | Literal | Located[] | Map<string, Located>;
}

/** A file's values, each key under its main spelling, so that two files cannot set one thing under two names. */
export function locate(layer: Layer, value: Value = layer.root, path: Path = []): Located {
  if (Array.isArray(value))
    return { layer, path, value: value.map((item, index) => locate(layer, item, [...path, index])) };
  if (path.length === 1 && path[0] === 'model' && value && !(value instanceof Map))
    return { layer, path, value: new Map([['default', { layer, path, value }]]) };
  if (!(value instanceof Map)) return { layer, path, value };

  const parts = new Map([...value].map(([name, item]) => [name, locate(layer, item, [...path, name])]));
  for (const [name, { aliases = [] }] of Object.entries(keyAt(path)?.kind.keys ?? {})) {
    const used = [name, ...aliases].map((as) => parts.get(as)).find((part) => !isBlank(part));
    for (const alias of aliases) parts.delete(alias);
    if (used) parts.set(name, used);
  }
  return { layer, path, value: parts };
}

export function isBlank(located: Located | undefined): boolean {
  return (located?.value ?? '') === '';
}

export function plain({ value }: Located): Value {
  if (Array.isArray(value)) return value.map(plain);
  return value instanceof Map ? new Map([...value].map(([name, part]) => [name, plain(part)])) : value;
}

/** Undefined where nothing, or a blank, is written. */
export function locatedAt(top: Located | undefined, path: Path): Located | undefined {
  const found = path.reduce<Located | undefined>((located, step) => {
    if (located?.value instanceof Map) return located.value.get(String(step));
    return Array.isArray(located?.value) ? located.value[Number(step)] : undefined;
  }, top);
  return isBlank(found) ? undefined : found;
}

/** `FILE:LINE` of a path, or of as much of it as exists. */
export function whereIs(top: Located, path: Path = []): string {
  const found = path.length === 0 ? top : locatedAt(top, path);
  return found ? found.layer.where(found.path) : whereIs(top, path.slice(0, -1));
}

/** A lone item stands for a list of one. */
export function itemsOf(located: Located | undefined): Located[] {
  if (!located || isBlank(located)) return [];
  return Array.isArray(located.value) ? located.value : [located];
}

export function keyAt(path: Path): Key<unknown> | undefined {
  return path.reduce<Key<unknown> | undefined>((key, step) => {
    const keys = key?.kind.keys ?? {};
    return Object.hasOwn(keys, step) ? keys[step] : keys.NAME;
  }, root);
}
