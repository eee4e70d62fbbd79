import { variableName } from '../config/secrets.js';
import type { ServerSettings } from '../config/settings.js';
import { mapValues } from '../lib/json.js';
import { variablesIn } from '../servers/saved.js';
import type { Manifest, Variable } from './manifest.js';

/**
 * Gives a further copy of an entry variables of its own, or its key or folder would overwrite the first copy's.
 * `copies` are all the servers that were installed from the entry, and `name` is the one being installed.
 */
export function withOwnVariables(manifest: Manifest, name: string, copies: readonly ServerSettings[]): Manifest {
  const mine = variablesIn(copies.find((copy) => copy.name === name));
  const theirs = variablesIn(copies.filter((copy) => copy.name !== name));
  const renamed = new Map<string, string>();
  const variables = manifest.variables.map((variable): Variable => {
    const own = `MCP_${variableName(name)}_${variable.name.replace(/^MCP_/, '')}`;
    const isTaken = theirs.includes(variable.name) && !mine.includes(variable.name);
    if (!isTaken && !mine.includes(own)) return variable;
    renamed.set(variable.name, own);
    return { ...variable, name: own, alias: variable.alias ?? variable.name };
  });
  const rename = (text: string): string =>
    text.replace(/(?<=\$\{(?:env:)?)\w+(?=[}:])/g, (old) => renamed.get(old) ?? old);
  return {
    ...manifest,
    variables,
    endpoint: mapValues(manifest.endpoint, rename),
    sandbox: mapValues(manifest.sandbox, rename),
  };
}
