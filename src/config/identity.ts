// The keys under which a server's grants, pins and cached tools are kept.
import { isAbsolute, resolve } from 'node:path';
import { sha256 } from '../lib/ids.js';
import { canonicalJson, mapValues } from '../lib/json.js';
import { type ExpandScope, expandKnown } from './expand.js';
import { isSecretName, replaceSecrets } from './secrets.js';
import type { Endpoint, StdioEndpoint } from './settings.js';

const SECRET = '<secret>';
const SCRIPT = /^[^-@].*\.(?:[cm]?[jt]s|py|rb|sh|php|jar|dll)$/;

/**
 * A digest of what a server launches or connects to, which keys its grants and pins. A new value of a secret, or a
 * secret that moves to `.env`, leaves it the same; another program, argument, variable, address or header does not.
 */
export function serverIdentity(endpoint: Endpoint, scope: ExpandScope): string {
  // A secret variable is blanked by name, since its value may stand where nothing else marks it as one.
  const env = Object.fromEntries(
    Object.entries(scope.env).map(([name, value]) => [name, isSecretName(name) && !isAddress(value) ? SECRET : value]),
  );
  const known = mapValues(endpoint, (text) => expandKnown(text, { ...scope, env }));
  const target =
    known.transport === 'stdio'
      ? { command: known.command, args: [...known.args], env: known.env, cwd: folderOf(known, scope) }
      : { url: known.url, headers: known.headers };
  return sha256(canonicalJson(replaceSecrets(target, () => SECRET)));
}

/** A digest of every launch setting, secrets included, since another account may be offered other tools. */
export function launchKey(endpoint: Endpoint, scope: ExpandScope): string {
  const known = mapValues(endpoint, (text) => expandKnown(text, scope));
  return sha256(canonicalJson(known.transport === 'stdio' ? { ...known, cwd: folderOf(known, scope) } : known));
}

function isAddress(value: string | undefined): boolean {
  return value?.includes('://') ?? false;
}

/** `node server.js` is another program in every folder; `npx some-package` is the same in all. */
function folderOf({ command, args, cwd }: StdioEndpoint, scope: ExpandScope): string | undefined {
  const relative = [/[\\/]/.test(command) ? [command] : [], args.filter((arg) => SCRIPT.test(arg))].flat();
  return cwd !== undefined || !relative.every(isAbsolute) ? resolve(scope.workspace, cwd ?? '.') : undefined;
}
