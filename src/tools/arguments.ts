import { PosternError } from '../lib/errors.js';
import { isJsonObject, type JsonObject } from '../lib/json.js';

export function badArguments(message: string): PosternError {
  return new PosternError('bad_arguments', message);
}

export function requiredText(args: JsonObject, name: string): string {
  const value = args[name];
  if (typeof value !== 'string') throw badArguments(`${name} is missing. Give it as a string.`);
  return value;
}

/** Models fill in the parameters that they do not need with "" or null. */
export function optionalText(args: JsonObject, name: string): string | undefined {
  const value = args[name];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** A number under `least` counts as absent, and one over `most` as `most`. */
export function optionalCount(args: JsonObject, name: string, least: number, most = Infinity): number | undefined {
  const value = args[name];
  return typeof value === 'number' && value >= least ? Math.min(Math.floor(value), most) : undefined;
}

/** Trimmed text that is not empty. Without a fallback it is required. */
export function boundedText(args: JsonObject, name: string, most: number, fallback?: string): string {
  const value = optionalText(args, name)?.replaceAll('\0', '').trim() || fallback;
  if (value === undefined) throw badArguments(`${name} is missing. Give it as a string.`);
  if (value.length > most) throw badArguments(`${name} is too long. Keep it to ${most} characters.`);
  return value;
}

export function objectsIn(args: JsonObject, name: string, most: number): JsonObject[] {
  const items = args[name] || [];
  if (!Array.isArray(items) || !items.every(isJsonObject)) throw badArguments(`${name} must be a list of objects.`);
  if (items.length > most) throw badArguments(`Give ${most} ${name} at most in one call. Nothing was run.`);
  return items;
}
