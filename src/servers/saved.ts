// Finds a server's entry and variables in the owner's files.
import { parseEnvFile } from '../config/dotenv.js';
import { TextDraft } from '../config/draft.js';
import type { ServerSettings } from '../config/settings.js';
import { type Part, parseTemplate } from '../config/template.js';
import type { Host } from '../host.js';
import { readTextIfPresent } from '../lib/files.js';
import type { Home } from '../lib/home.js';
import { type Json, mapValues } from '../lib/json.js';

export function entryPath(server: string, ...keys: string[]): string[] {
  return ['mcp_servers', server, ...keys];
}

/** A server's entry as it is written, with no defaults. */
export async function savedEntry({ configFile }: Home, server: string): Promise<Json | undefined> {
  return new TextDraft((await readTextIfPresent(configFile)) ?? '', configFile).get(entryPath(server));
}

/** What `.env` itself holds, whatever the process's variables say. */
export async function savedVariables({ envFile }: Home): Promise<Record<string, string>> {
  return parseEnvFile((await readTextIfPresent(envFile)) ?? '').values;
}

/** The variables of `.env` that this server refers to and no other setting does. */
export async function variablesOnlyFor(host: Pick<Host, 'config' | 'home'>, name: string): Promise<string[]> {
  const { settings } = host.config;
  const usedElsewhere = variablesIn({ ...settings, servers: settings.servers.filter((other) => other.name !== name) });
  const saved = await savedVariables(host.home);
  return variablesIn(findServer(host, name)).filter((key) => Object.hasOwn(saved, key) && !usedElsewhere.includes(key));
}

/** Each variable that some text in `value` refers to. */
export function variablesIn(value: unknown): string[] {
  const names = new Set<string>();
  const collect = (parts: readonly Part[]): void => {
    for (const part of parts) {
      if (part.kind === 'command') collect(parseTemplate(part.line));
      if (part.kind !== 'variable') continue;
      names.add(part.name);
      collect(part.fallback ?? []);
    }
  };
  mapValues(value, (text) => {
    collect(parseTemplate(text));
    return text;
  });
  return [...names];
}

export function findServer({ config }: Pick<Host, 'config'>, name: string): ServerSettings | undefined {
  return config.settings.servers.find((server) => server.name === name);
}

/** Throws the code `unknown_server`, with a guess at what was meant. */
export function requireServer(host: Pick<Host, 'config' | 'servers'>, name: string): ServerSettings {
  host.servers.inspect(name);
  const server = findServer(host, name);
  if (!server) throw new Error(`${name} is running but not configured`);
  return server;
}
