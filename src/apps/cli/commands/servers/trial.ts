// Tries a server before it is saved, and lets the user choose its tools.
import type { Host } from '../../../../host.js';
import { errorCode, errorMessage, PosternError } from '../../../../lib/errors.js';
import type { JsonObject } from '../../../../lib/json.js';
import { counted, oneLine } from '../../../../lib/text.js';
import { reviewCommand } from '../../../../mcp/tools/pins.js';
import type { Inspection } from '../../../../mcp/types.js';
import type { Candidate } from '../../../../servers/candidate.js';
import { filterForChoice, ownTools, withFilter } from '../../../../servers/filters.js';
import { requireServer } from '../../../../servers/saved.js';
import { confirm } from '../../ask/confirm.js';
import { askSome } from '../../ask/menus.js';
import type { Invocation } from '../../command.js';
import { withLogin } from '../mcp/with-login.js';

export interface TrialOptions {
  readonly connect: boolean;
  /** Whether a failing server is saved disabled when nobody is asked. */
  readonly keepFailing: boolean;
  /** Added to the cause of a failure. */
  readonly advice?: string;
}

/** With `--yes`, nothing may be asked, even at a terminal. */
export function unattendedIf(yes: boolean | undefined, invocation: Invocation): Invocation {
  return yes ? { ...invocation, interactive: false } : invocation;
}

/** Connects, and then offers the checklist, a login, or to save the entry disabled. Gives the entry to save. */
export async function tryOut(
  invocation: Invocation,
  host: Host,
  { name, entry }: Candidate,
  options: TrialOptions,
): Promise<JsonObject> {
  const { interactive, signal, tell } = invocation;
  if (!options.connect) return entry;
  tell(`Connecting to ${name}...`);
  let inspection: Inspection;
  try {
    inspection = await withLogin(invocation, host, name, () => host.servers.examine(name, signal));
  } catch (error) {
    if (signal.aborted || errorCode(error) === 'launch_refused') throw error;
    if (errorCode(error) === 'needs_login' && expectsLogin(host, name)) return entry;
    tell(host.redactor.redact([errorMessage(error), options.advice].filter(Boolean).join('\n')));
    const { keepFailing } = options;
    if (interactive ? await confirm(invocation, `Save ${name} anyway, disabled?`) : keepFailing) {
      return { ...entry, enabled: false };
    }
    throw new PosternError('connect_failed', `${name} was not saved. To save it untried, add --no-connect.`);
  }
  if (!interactive || ownTools(inspection).length === 0) return entry;
  return withFilter(entry, filterForChoice(inspection, await askForTools(host, inspection, signal)));
}

export function askForTools(host: Host, inspection: Inspection, signal: AbortSignal): Promise<string[]> {
  const items = ownTools(inspection).map(({ tool, definition, reviewState, filtered }) => ({
    value: tool,
    label: oneLine(tool, 64),
    hint: reviewState.withheld
      ? 'withheld until reviewed'
      : oneLine(host.redactor.redact(definition.description ?? ''), 200),
    ticked: !filtered,
  }));
  return askSome(`Tools of ${inspection.settings.name}`, items, signal);
}

/** Says how a saved server stands, and what is left to do. `verb` is such as "Added". */
export function reportSaved({ print, tell }: Invocation, host: Host, name: string, verb: string): void {
  const { enabled, endpoint } = requireServer(host, name);
  const inspection = host.servers.inspect(name);
  if (!enabled) {
    const works = host.servers.reports().some((report) => report.name === name && report.status === 'ready');
    const next = works ? 'To use it, run: postern mcp enable' : 'Once it can start, run: postern mcp test';
    print(`${verb} ${name}, disabled. ${next} ${name}`);
  } else if (inspection) {
    const tools = ownTools(inspection);
    const offered = `${tools.filter((tool) => tool.offered).length} of ${counted(tools.length, 'tool')}`;
    const ours = inspection.tools.filter((tool) => tool.offered && !tools.includes(tool)).length;
    print(`${verb} ${name}, with ${offered}${ours > 0 ? `, and ${ours} for its resources and prompts` : ''}.`);
    if (tools.some((tool) => tool.reviewState.withheld)) tell(`Some are withheld. Run: ${reviewCommand(name)}`);
    tell('A chat that is open gets them by itself.');
  } else {
    const status = host.servers.reports().find((report) => report.name === name)?.status;
    const needsLogin = status === 'needsLogin' || (endpoint.transport !== 'stdio' && endpoint.oauth);
    print(`${verb} ${name}. Next, run: postern mcp ${needsLogin ? 'login' : 'test'} ${name}`);
  }
}

/** A 401 is then no fault of the entry's. The registry does not say which of its servers want a login. */
function expectsLogin(host: Host, name: string): boolean {
  const { endpoint, installedFrom } = requireServer(host, name);
  if (endpoint.transport === 'stdio') return false;
  return endpoint.oauth !== undefined || (installedFrom !== undefined && Object.keys(endpoint.headers).length === 0);
}

/** A refusal never quotes the word, which may be a secret. */
export function readVariables(pairs: readonly string[] = []): Record<string, string> {
  return readPairs(pairs, /^([A-Za-z_]\w*)=(.*)$/s, '--env takes NAME=VALUE, with a name of letters, digits and _.');
}

export function readHeaders(pairs: readonly string[] = []): Record<string, string> {
  return readPairs(pairs, /^\s*([\w!#$%&'*+.^`|~-]+)\s*[:=]\s*(\S.*)$/, '--header takes "Name: value", on one line.');
}

function readPairs(pairs: readonly string[], shape: RegExp, refusal: string): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = shape.exec(pair) ?? [];
      if (name === undefined || value === undefined) throw new PosternError('usage', refusal);
      return [name, value];
    }),
  );
}
