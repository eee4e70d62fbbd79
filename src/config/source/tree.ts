import { PosternError } from '../../core/errors.js';
import { canonicalJson } from '../../core/json.js';
import { type Path, toJson, type Value } from '../yaml.js';

/** A new value for a path; undefined removes it. */
export interface Change {
  readonly path: Path;
  readonly value: Value | undefined;
  /** The value goes into a list at this index, which is never 0, and what was there moves down. */
  readonly inserts?: boolean;
  /** The comments on the lines of what is removed go with it. */
  readonly withComments?: boolean;
}

export function valueAt(root: Value | undefined, path: Path): Value | undefined {
  return path.reduce<Value | undefined>((value, step) => {
    if (value instanceof Map) return value.get(String(step));
    return Array.isArray(value) ? value[Number(step)] : undefined;
  }, root);
}

export function isSame(a: Value | undefined, b: Value | undefined): boolean {
  return a === undefined || b === undefined ? a === b : canonicalJson(toJson(a)) === canonicalJson(toJson(b));
}

/** A copy with the change made, and with any missing section on the way created. */
export function changed(root: Value | undefined, change: Change, depth = 0): Value | undefined {
  const { path, value, inserts } = change;
  const step = path[depth];
  if (step === undefined) return value;
  const inner = changed(valueAt(root, [step]), change, depth + 1);
  if (Array.isArray(root) && Number(step) >= 0 && Number(step) <= root.length) {
    const replaced = inserts && depth === path.length - 1 ? 0 : 1;
    return root.toSpliced(Number(step), replaced, ...(inner === undefined ? [] : [inner]));
  }
  const isBlank = root === undefined || root === null || root === '' || (Array.isArray(root) && root.length === 0);
  if (!(root instanceof Map) && !isBlank) {
    const name = path.slice(0, depth).join('.');
    throw new PosternError(
      'config_uneditable',
      `Cannot set ${path.join('.')}: ${name} in the config is not a section.`,
    );
  }
  const copy = new Map(root instanceof Map ? root : []);
  if (inner === undefined) copy.delete(String(step));
  else copy.set(String(step), inner);
  return copy;
}

/** Small changes that turn `before` into `after`, so that the comments among what stays are kept. */
export function changesBetween(before: Value | undefined, after: Value | undefined, path: Path): Change[] {
  if (isSame(before, after)) return [];
  if (before instanceof Map && after instanceof Map && before.size > 0 && after.size > 0) {
    const keys = new Set([...after.keys(), ...before.keys()]);
    return [...keys].flatMap((key) => changesBetween(before.get(key), after.get(key), [...path, key]));
  }
  if (Array.isArray(before) && Array.isArray(after) && before.length > 0 && after.length > 0) {
    return changesInList(before, after, path);
  }
  return [{ path, value: after }];
}

/** Keeps the items that stay in order, adds the rest among them, then removes the others from the back. */
function changesInList(before: readonly Value[], after: readonly Value[], path: Path): Change[] {
  if (before.length === after.length && before.filter((item, index) => !isSame(item, after[index])).length === 1) {
    return before.flatMap((item, index) => changesBetween(item, after[index], [...path, index]));
  }
  const old = before.map((item) => canonicalJson(toJson(item)));
  const [added, removed]: [Change[], Change[]] = [[], []];
  const removal = (index: number): Change => ({ path: [...path, index + added.length], value: undefined });
  let next = 0;
  for (const value of after) {
    const found = old.indexOf(canonicalJson(toJson(value)), next);
    // A new item is written below another, so the first line goes where one must come before it.
    for (const end = found < 0 ? 1 : found; next < end; next++) removed.unshift(removal(next));
    if (found < 0) added.push({ path: [...path, next + added.length], value, inserts: true });
    else next++;
  }
  for (; next < before.length; next++) removed.unshift(removal(next));
  return [...added, ...removed];
}
