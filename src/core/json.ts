export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

/** For values that came from a JSON or YAML parser. */
export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Empty for anything else. */
export function asObject(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** The objects in a list. */
export function asObjects(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

/** A field that is a non-empty string. Servers and other programs write `null` or `""` for an absent one. */
export function asText(value: Json | undefined): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function asNumber(value: Json | undefined): number | undefined {
  const number = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
  return typeof number === 'number' && Number.isFinite(number) ? number : undefined;
}

export function asTexts(value: Json | undefined): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}

/** Far past any real document, and short of what would overflow the stack. */
export const MAX_JSON_DEPTH = 200;
const TOO_DEEP = `[nested deeper than ${MAX_JSON_DEPTH} levels]`;

/** The parser takes any depth, but nothing after it does, `JSON.stringify` included. What lies too deep becomes a note. */
export function parseJson(text: string): Json | undefined {
  try {
    const value = JSON.parse(text) as Json;
    // With room to spare, so that a part of a document can still be seen to be over the limit.
    return isDeeper(value, 2 * MAX_JSON_DEPTH) ? cutBelow(value, 2 * MAX_JSON_DEPTH) : value;
  } catch {
    return undefined;
  }
}

export function isDeeper(value: Json | undefined, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => isDeeper(item, depth - 1));
}

function cutBelow(value: Json, depth: number): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (depth === 0) return TOO_DEEP;
  if (Array.isArray(value)) return value.map((item) => cutBelow(item, depth - 1));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, item && cutBelow(item, depth - 1)]));
}

/** As `parseJson`, but a whole number that JavaScript would round, such as a 64-bit id, comes back as its digits in a string. */
export function parseJsonExactly(text: string): Json | undefined {
  const value = parseJson(text);
  if (value === undefined || !/\d{16}/.test(text)) return value;
  let inString = false;
  const exact = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    return !inString && isLongInteger(token) ? `"${token}"` : token;
  });
  return parseJson(exact);
}

/** Whether `text` is a whole number that a JavaScript number would print with other digits. */
export function isLongInteger(text: string): boolean {
  return /^-?[1-9]\d{15,}$/.test(text) && String(Number(text)) !== text;
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    isJsonObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

/** A copy with every string, keys included, passed through `change`. `field` is the key that a value stands under. */
export function mapStrings(value: Json, change: (text: string, field: string) => string): Json {
  return copyWith(value, change, (key) => change(key, ''));
}

/** The same for settings and other plain data, whose keys stay as they are. */
export function mapValues<T>(value: T, change: (text: string) => string): T {
  return copyWith(value as Json, change, (key) => key) as T;
}

function copyWith(value: Json, change: (text: string, field: string) => string, rename: (key: string) => string): Json {
  const copy = (item: Json, field: string, depth: number): Json => {
    if (typeof item === 'string') return change(item, field);
    if (typeof item !== 'object' || item === null) return item;
    if (depth > MAX_JSON_DEPTH) return TOO_DEEP;
    if (Array.isArray(item)) return item.map((inner) => copy(inner, field, depth + 1));
    const entries = Object.entries(item).map(([key, inner]) => [rename(key), inner && copy(inner, key, depth + 1)]);
    return Object.fromEntries(entries);
  };
  return copy(value, '', 0);
}
