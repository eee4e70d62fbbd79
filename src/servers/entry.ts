// Reads, judges and describes one entry of `mcp_servers` before it is trusted.
import { type ExpandScope, expandKnownEndpoint, usesCommand } from '../config/expand.js';
import { settingsFromJson } from '../config/parse.js';
import { replaceSecrets } from '../config/secrets.js';
import type { Endpoint, ServerSettings } from '../config/settings.js';
import { type JsonObject, mapValues } from '../lib/json.js';
import { shellQuoted } from '../lib/quoting.js';
import type { Redactor } from '../lib/runtime.js';
import { visible } from '../lib/text.js';
import { judgeLaunch } from '../policy/launch.js';
import { MASK } from '../policy/redact.js';

/** An entry as postern would read it. Its `problem` and warnings name no file. */
export function readEntry(name: string, entry: JsonObject): { server: ServerSettings; warnings: string[] } {
  const { settings, warnings } = settingsFromJson({ mcp_servers: { [name]: entry } }, '');
  const [server] = settings.servers;
  if (!server) throw new Error('An entry always reads as a server');
  const brief = (text: string): string => text.slice(`: mcp_servers.${name}.`.length).replace(/\.$/, '');
  return { server: { ...server, problem: server.problem && brief(server.problem) }, warnings: warnings.map(brief) };
}

/** Why an entry that the owner did not write may not be used, if so. */
export function refusalOf(server: ServerSettings, entry: JsonObject, scope: ExpandScope): string | undefined {
  if (usesCommand(entry)) return 'it holds ${cmd:...}, which runs a program and which only you may write';
  if (server.name.trim() === '' || visible(server.name) !== server.name || /[\n\t]/.test(server.name)) {
    return 'its name is blank or holds hidden characters';
  }
  if (server.endpoint.transport !== 'stdio') return undefined;
  const findings = judgeLaunch(expandKnownEndpoint(server.endpoint, scope));
  return findings.map(({ reason }) => reason).join('; ') || undefined;
}

/** All that a server would run or connect to, for a person to judge. The first line is its command or address. */
export function describeEndpoint(endpoint: Endpoint): string[] {
  const quoted = (word: string): string => (/^[^\s'"]+$/.test(word) ? word : shellQuoted(word));
  const lines =
    endpoint.transport === 'stdio'
      ? [
          [endpoint.command, ...endpoint.args].map(quoted).join(' '),
          ...Object.entries(endpoint.env).map(([name, value]) => `${name}=${quoted(value)}`),
          ...(endpoint.cwd ? [`in ${endpoint.cwd}`] : []),
          ...(endpoint.unconfined ? ['with no sandbox'] : []),
          ...Object.entries({ read: endpoint.reach?.read, change: endpoint.reach?.write }).flatMap(([verb, paths]) =>
            paths?.length ? [`may ${verb} ${paths.join(', ')}`] : [],
          ),
        ]
      : [
          endpoint.url + (endpoint.transport === 'sse' ? ' (SSE)' : ''),
          ...Object.entries(endpoint.headers).map(([name, value]) => `${name}: ${value}`),
          // Any of these can hold a reference, and so carry one of the owner's variables away.
          ...Object.entries({ ...endpoint.oauth, ...endpoint.tls }).flatMap(([name, value]) =>
            typeof value === 'string' && name !== 'flow' ? [`${name} ${value}`] : [],
          ),
          ...(endpoint.tls.verify === false ? ['with no check of its certificate'] : []),
        ];
  return lines.map(onOneLine);
}

/** The same for one of the owner's servers. Secrets are masked first, since quoting would change how they read. */
export function describeOwnEndpoint(endpoint: Endpoint, redactor: Redactor): string[] {
  const masked = replaceSecrets(endpoint as object as JsonObject, () => MASK) as object as Endpoint;
  return describeEndpoint(mapValues(masked, (text) => redactor.redact(text)));
}

/** Outside text that can neither hide a character nor pose as a line of ours. */
export function onOneLine(text: string): string {
  return visible(text).replaceAll('\n', '\\n');
}
