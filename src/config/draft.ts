// A config file being edited: what a caller sets is split into the smallest changes, and each is checked.
import { errorCode, PosternError } from '../lib/errors.js';
import { canonicalJson, type Json } from '../lib/json.js';
import { type Change, rewrite } from './rewrite.js';
import {
  fromJson,
  isSame,
  type Path,
  parseYaml,
  refuseIfTooLarge,
  toJson,
  type Value,
  valueAt,
  type YamlFile,
} from './yaml.js';

/** Each change parses the file again, so beyond this a value is written afresh instead of piece by piece. */
const MOST_SMALL_CHANGES = 32;

export type SharedValue = { readonly value: Json; readonly where: string };

/** A config file being edited. In a path, strings are keys and numbers index lists. */
export interface ConfigDraft {
  /** The value as written, with `${VAR}` unexpanded and no defaults. */
  get(path: Path): Json | undefined;
  /** What the files that this one extends say there, and the `FILE:LINE` of that. */
  shared(path: Path): SharedValue | undefined;
  /** Creates the sections on the way; undefined removes the setting. Every comment stays. */
  set(path: Path, value: Json | undefined): void;
  /** Removes a setting together with the comments on its own lines. */
  delete(path: Path): void;
  /** Adds to a list, which may be absent or a lone item. */
  append(path: Path, value: Json): void;
}

/** Every change is made in the text and read back, and is refused unless it has changed just what it should. */
export class TextDraft implements ConfigDraft {
  readonly shared: ConfigDraft['shared'];
  readonly #fileName: string;
  #text: string;
  #file: YamlFile;

  constructor(text: string, fileName: string, shared: ConfigDraft['shared'] = () => undefined) {
    this.shared = shared;
    this.#fileName = fileName;
    this.#text = text;
    this.#file = parseYaml(text, fileName);
  }

  get text(): string {
    return this.#text;
  }

  get(path: Path): Json | undefined {
    const value = valueAt(this.#file.root, path);
    return value === undefined ? undefined : toJson(value);
  }

  set(path: Path, json: Json | undefined): void {
    const shorthand = path[0] === 'model' && path.length > 1 ? this.get(['model']) : undefined;
    if (shorthand && typeof shorthand === 'string') this.set(['model'], { default: shorthand });
    // `true` is short for a section with nothing in it.
    const sandbox = path[0] === 'mcp_servers' && path[2] === 'sandbox' && path.length === 4 ? path.slice(0, 3) : [];
    if (sandbox.length > 0 && json !== undefined && this.get(sandbox) === true) {
      this.set(sandbox, { [String(path[3])]: json });
    }
    const value = json === undefined ? undefined : fromJson(json);
    const changes = changesBetween(valueAt(this.#file.root, path), value, path);
    for (const change of changes.length > MOST_SMALL_CHANGES ? [{ path, value }] : changes) this.#apply(change);
  }

  delete(path: Path): void {
    if (valueAt(this.#file.root, path) !== undefined) this.#apply({ path, value: undefined, withComments: true });
  }

  append(path: Path, json: Json): void {
    const list = valueAt(this.#file.root, path) ?? '';
    if (Array.isArray(list)) this.#apply({ path: [...path, list.length], value: fromJson(json) });
    else this.#apply({ path, value: [...(list === '' ? [] : [list]), fromJson(json)] });
  }

  #apply(change: Change): void {
    if (this.#attempt(change)) return;
    // A key that a merge key brings in cannot be removed, but a blank one over it reads as absent.
    const inSection = valueAt(this.#file.root, change.path.slice(0, -1)) instanceof Map;
    if (change.value === undefined && inSection && this.#isMerged(change.path)) {
      if (this.#attempt({ ...change, value: null })) return;
    }
    throw new PosternError(
      'config_uneditable',
      `${this.#file.where(change.path)}: changing ${change.path.join('.')} would change other settings too, as ` +
        'happens where they share an &anchor. The file is as it was. Make this change in an editor.',
    );
  }

  #isMerged(path: Path): boolean {
    return this.#file.document.hasIn([...path.slice(0, -1), '<<']);
  }

  #attempt(change: Change): boolean {
    const wanted: Value | undefined = changed(this.#file.root, change);
    if (!(wanted instanceof Map)) return false;
    const text = rewrite(this.#text, this.#file, change, wanted);
    refuseIfTooLarge(text, `With this change, ${this.#fileName}`);
    try {
      const file = parseYaml(text, this.#fileName);
      if (!isSame(file.root, wanted)) return false;
      [this.#text, this.#file] = [text, file];
      return true;
    } catch (error) {
      if (errorCode(error) === 'config_syntax') return false;
      throw error;
    }
  }
}

/** A copy with the change made, and with any missing section on the way created. */
function changed(root: Value | undefined, change: Change, depth = 0): Value | undefined {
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
function changesBetween(before: Value | undefined, after: Value | undefined, path: Path): Change[] {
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
