import type { Json, JsonObject } from '../../lib/json.js';
import { matchesGlob, nearest } from '../../lib/text.js';
import { fromJson, type Path, type Value } from '../yaml.js';

/** Where a reader says what it did not like. `text` continues a sentence that starts with the key's path. */
export interface Report {
  fail(path: Path, text: string): void;
  warn(path: Path, text: string): void;
  /** The whole sentence, with file and line. */
  describe(path: Path, text: string): string;
}

/** A type of value: how it is named to people, described to editors and read. */
export interface Kind<T> {
  /** Completes "must be ...". */
  readonly expected: string;
  readonly schema: JsonObject;
  /** The keys below this one, for the docs. */
  readonly keys?: Keys;
  /** Undefined for a value of another kind. */
  read(value: Value, path: Path, report: Report): T | undefined;
}

export interface Key<T> {
  readonly kind: Kind<T>;
  readonly help: string;
  /** As it would be written in the file. */
  readonly default?: Json;
  /** Other spellings. The main one wins where both are set. */
  readonly aliases?: readonly string[];
}

export type Keys = Readonly<Record<string, Key<unknown>>>;

/** What a section reads as: a key with a default always has a value. */
export type Values<K extends Keys> = {
  readonly [Name in keyof K]: K[Name] extends Key<infer T>
    ? K[Name] extends { default: Json }
      ? T
      : T | undefined
    : never;
};

export function optional<T>(kind: Kind<T>, help: string, ...aliases: string[]): Key<T> {
  return { kind, help, aliases };
}

export function preset<T>(kind: Kind<T>, value: Json, help: string, ...aliases: string[]): Key<T> & { default: Json } {
  return { kind, help, aliases, default: value };
}

/** What to do about the keys of a section that are not ours. */
export interface Strangers {
  /** Globs for Hermes' keys that mean nothing here. */
  readonly quiet?: readonly string[];
  /** Sections below this one whose keys, found here, have lost their indentation. */
  readonly inner?: Readonly<Record<string, Kind<unknown>>>;
  /** Said of any other key that is no slip for one of ours. Without it, nothing is. */
  readonly otherwise?: string;
}

export const UNENFORCED = 'is a protection that postern does not enforce';

export function section<K extends Keys>(keys: K, strangers: Strangers = {}): Kind<Values<K>> {
  return {
    expected: 'a section of "key: value" lines',
    keys,
    get schema(): JsonObject {
      const described = Object.entries(keys).flatMap(([name, key]) =>
        spellings(name, key).map((as) => [as, { description: key.help, default: key.default, ...key.kind.schema }]),
      );
      return { type: ['object', 'null'], properties: Object.fromEntries(described) };
    },
    read(value, path, report): Values<K> | undefined {
      if (!(value instanceof Map)) return undefined;
      const ours = Object.entries(keys).flatMap(([name, key]) => spellings(name, key));
      for (const name of value.keys()) {
        const remark = ours.includes(name) ? undefined : remarkOn(name, Object.keys(keys), strangers);
        if (remark) report.warn([...path, name], remark);
      }
      const values = Object.entries(keys).map(([name, key]) => {
        const used = spellings(name, key).find((as) => (value.get(as) ?? '') !== '') ?? name;
        return [name, readKey(key, value.get(used), [...path, used], report)];
      });
      return Object.fromEntries(values) as Values<K>;
    },
  };
}

/** A blank value is an absent one. A bad one is reported, and reads as the default so that reading can go on. */
export function readKey<T>(key: Key<T> & { default: Json }, value: Value | undefined, path: Path, report: Report): T;
export function readKey<T>(key: Key<T>, value: Value | undefined, path: Path, report: Report): T | undefined;
export function readKey<T>(key: Key<T>, value: Value | undefined, path: Path, report: Report): T | undefined {
  if (value !== undefined && value !== null && value !== '') {
    const result = key.kind.read(value, path, report);
    if (result !== undefined) return result;
    report.fail(path, `must be ${key.kind.expected}`);
  }
  return key.default === undefined ? undefined : key.kind.read(fromJson(key.default), path, report);
}

function spellings(name: string, key: Key<unknown>): string[] {
  return [name, ...(key.aliases ?? [])];
}

function remarkOn(name: string, ours: readonly string[], strangers: Strangers): string | undefined {
  if (strangers.quiet?.some((glob) => matchesGlob(glob, name))) return undefined;
  const [home] = Object.entries(strangers.inner ?? {}).find(([, { keys = {} }]) => Object.hasOwn(keys, name)) ?? [];
  if (home) return `is ignored here. Indent it under ${home}`;
  // Two letters' difference in a short word makes another word, as with Hermes' `hooks` and our `tools`.
  const meant = nearest(name, name.length > 6 ? ours : ours.filter((key) => key[0] === name[0]?.toLowerCase()));
  return meant ? `is not a setting and is ignored. Did you mean ${meant}?` : strangers.otherwise;
}
