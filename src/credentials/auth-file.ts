import { ignoreSecrets } from '../config/env-file.js';
import { PosternError } from '../lib/errors.js';
import type { Home } from '../lib/home.js';
import { asObject, asObjects, asText, asTexts, isJsonObject, type JsonObject } from '../lib/json.js';
import { withLock } from '../lib/lock.js';
import { readStored, refuseNewer, writeStored } from './stored.js';

const VERSION = 1;

/** The parts of `auth.json` that postern uses. Entries keep Hermes' field names, and any that postern does not know. */
export interface AuthFile {
  activeProvider: string | undefined;
  readonly pools: Map<string, JsonObject[]>;
  /** By provider, the sources that the owner removed, such as `env:OPENAI_API_KEY`. */
  readonly suppressed: Map<string, string[]>;
}

export async function readAuthFile(home: Home): Promise<AuthFile> {
  return interpret(await readDocument(home));
}

export function editAuthFile<T>(home: Home, change: (file: AuthFile) => T): Promise<T> {
  return withLock(home.authFile, async () => {
    const document = await readDocument(home);
    const file = interpret(document);
    const result = change(file);
    await ignoreSecrets(home);
    await writeStored(home.authFile, {
      version: VERSION,
      providers: {},
      ...document,
      active_provider: file.activeProvider ?? null,
      credential_pool: withoutEmpty(file.pools),
      suppressed_sources: withoutEmpty(file.suppressed),
      updated_at: new Date().toISOString(),
    });
    return result;
  });
}

async function readDocument(home: Home): Promise<JsonObject> {
  const document = (await readStored(home.authFile, { handEdited: true })) ?? {};
  if (document === 'damaged') {
    throw new PosternError(
      'auth_file_damaged',
      `${home.authFile} is not a JSON object. Repair it, or move it away and run: postern auth add PROVIDER`,
    );
  }
  refuseNewer(home.authFile, document.version, VERSION);
  return document;
}

function interpret(document: JsonObject): AuthFile {
  const pools = Object.entries(asObject(document.credential_pool));
  const suppressed = Object.entries(asObject(document.suppressed_sources));
  return {
    activeProvider: asText(document.active_provider),
    pools: new Map(pools.map(([name, pool]) => [name, asObjects(pool)])),
    // Hermes has also written a map whose keys are the sources.
    suppressed: new Map(
      suppressed.map(([name, list]) => [name, isJsonObject(list) ? Object.keys(list) : asTexts(list)]),
    ),
  };
}

function withoutEmpty(lists: ReadonlyMap<string, JsonObject[] | string[]>): JsonObject {
  return Object.fromEntries([...lists].filter(([, list]) => list.length > 0));
}
