// Reads and writes the JSON files that hold credentials.
import { errorCode, PosternError } from '../lib/errors.js';
import { readTextIfPresent, writeAtomic } from '../lib/files.js';
import { asNumber, isJsonObject, type Json, type JsonObject, parseJson } from '../lib/json.js';

/**
 * Undefined for a missing or blank file, and `damaged` for one that holds no JSON object.
 * In a file that is `handEdited`, text that is not valid is an error with its line.
 */
export async function readStored(
  path: string,
  { handEdited = false } = {},
): Promise<JsonObject | 'damaged' | undefined> {
  let text: string | undefined;
  try {
    text = await readTextIfPresent(path);
  } catch (error) {
    if (handEdited || errorCode(error) !== 'file_encoding') throw error;
    return 'damaged';
  }
  if (!text?.trim()) return undefined;
  const value = parseJson(text);
  return isJsonObject(value) ? value : 'damaged';
}

export function writeStored(path: string, value: JsonObject): Promise<void> {
  return writeAtomic(path, `${JSON.stringify(value, null, 2)}\n`, 0o600);
}

export function refuseNewer(path: string, version: Json | undefined, known: number): void {
  if ((asNumber(version) ?? known) <= known) return;
  throw new PosternError('newer_format', `${path} was written by a newer version. Update postern, or move it away.`);
}
