import type { Key } from '../keys/key.js';
import { root } from '../keys/root.js';
import type { Literal, Path, Value } from '../yaml.js';
import type { Layer } from './chain.js';

/** A value that knows where it, and each of its parts, was written. */
export interface Placed {
  readonly layer: Layer;
  /** In that file, and in its spelling. */
  readonly path: Path;
  readonly value: null | string | Literal | Placed[] | Map<string, Placed>;
}

/** A file's values, each key under its main spelling, so that two files cannot set one thing under two names. */
export function place(layer: Layer, value: Value = layer.root, path: Path = []): Placed {
  if (Array.isArray(value))
    return { layer, path, value: value.map((item, index) => place(layer, item, [...path, index])) };
  if (path.length === 1 && path[0] === 'model' && value && !(value instanceof Map))
    return { layer, path, value: new Map([['default', { layer, path, value }]]) };
  if (!(value instanceof Map)) return { layer, path, value };

  const parts = new Map([...value].map(([name, item]) => [name, place(layer, item, [...path, name])]));
  for (const [name, { aliases = [] }] of Object.entries(keyAt(path)?.kind.keys ?? {})) {
    const used = [name, ...aliases].map((as) => parts.get(as)).find((part) => !isBlank(part));
    for (const alias of aliases) parts.delete(alias);
    if (used) parts.set(name, used);
  }
  return { layer, path, value: parts };
}

export function isBlank(placed: Placed | undefined): boolean {
  return (placed?.value ?? '') === '';
}

export function plain({ value }: Placed): Value {
  if (Array.isArray(value)) return value.map(plain);
  return value instanceof Map ? new Map([...value].map(([name, part]) => [name, plain(part)])) : value;
}

/** Undefined where nothing, or a blank, is written. */
export function placedAt(top: Placed | undefined, path: Path): Placed | undefined {
  const found = path.reduce<Placed | undefined>((placed, step) => {
    if (placed?.value instanceof Map) return placed.value.get(String(step));
    return Array.isArray(placed?.value) ? placed.value[Number(step)] : undefined;
  }, top);
  return isBlank(found) ? undefined : found;
}

/** `FILE:LINE` of a path, or of as much of it as exists. */
export function whereIs(top: Placed, path: Path = []): string {
  const found = path.length === 0 ? top : placedAt(top, path);
  return found ? found.layer.where(found.path) : whereIs(top, path.slice(0, -1));
}

/** A lone item stands for a list of one. */
export function itemsOf(placed: Placed | undefined): Placed[] {
  if (!placed || isBlank(placed)) return [];
  return Array.isArray(placed.value) ? placed.value : [placed];
}

export function keyAt(path: Path): Key<unknown> | undefined {
  return path.reduce<Key<unknown> | undefined>((key, step) => {
    const keys = key?.kind.keys ?? {};
    return Object.hasOwn(keys, step) ? keys[step] : keys.NAME;
  }, root);
}
