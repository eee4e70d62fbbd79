// What a client of `postern mcp serve` may do, and the tokens that carry it.
import type { Host } from '../../../../host.js';
import { PosternError } from '../../../../lib/errors.js';
import { nearest } from '../../../../lib/text.js';
import type { ClientScope } from '../../../../types/clients.js';
import { createToken } from '../../../serve/tokens.js';
import type { Invocation } from '../../command.js';
import { isoTime, localTime, table } from '../../format.js';

export async function create(invocation: Invocation, name: string, flags: ScopeFlags): Promise<void> {
  invocation.requireOwner('create a token');
  const host = await invocation.openHost();
  const scope = readScope(flags, host);
  if (scope.allowAlways && !scope.approveOverHttp && !scope.elicitApprovals)
    throw new PosternError('usage', '--allow-always needs --approve-over-http or --elicit-approvals.');
  invocation.print(await createToken(host.store.tokens, name, scope));
  invocation.tell(
    `Created ${name} (${scopeText(scope)}). It is not shown again. Send it as: Authorization: Bearer TOKEN`,
  );
}

export async function list(invocation: Invocation, { json }: { json?: boolean }): Promise<void> {
  const tokens = await (await invocation.openHost()).store.tokens.list();
  if (json)
    invocation.printJson(tokens.map(({ name, createdAt, scope }) => ({ name, createdAt: isoTime(createdAt), scope })));
  else if (tokens.length === 0) invocation.tell('There are no tokens. Make one with: postern token create NAME');
  else {
    const rows = tokens.map(({ name, createdAt, scope }) => [name, localTime(createdAt), scopeText(scope)]);
    invocation.print(table([['NAME', 'CREATED', 'SCOPE'], ...rows]));
  }
}

export async function revoke(invocation: Invocation, name: string): Promise<void> {
  invocation.requireOwner('revoke a token');
  const { store } = await invocation.openHost();
  if (!(await store.tokens.remove(name)))
    throw new PosternError('unknown_token', 'There is no token of that name. See: postern token list');
  invocation.tell(`Revoked ${name}.`);
}

export interface ScopeFlags {
  readOnly?: boolean;
  conversations?: string[];
  servers?: string[];
  approvals: boolean;
  allowAlways?: boolean;
  approveOverHttp?: boolean;
  elicitApprovals?: boolean;
}

export function readScope(flags: ScopeFlags, host: Host): ClientScope {
  const { readOnly = false, allowAlways = false, approveOverHttp = false, elicitApprovals = false } = flags;
  const { conversations, servers, approvals } = flags;
  if ((readOnly || !approvals) && (allowAlways || approveOverHttp || elicitApprovals))
    throw new PosternError('usage', '--read-only and --no-approvals rule out the flags that let a client approve.');
  const known = host.config.settings.servers.map(({ name }) => name);
  if (conversations?.length === 0) throw new PosternError('usage', '--conversations needs a glob, such as slack:*');
  if (servers?.length === 0) throw new PosternError('usage', '--servers needs at least one name.');
  for (const name of servers?.filter((server) => !known.includes(server)) ?? []) {
    const meant = nearest(name, known);
    const hint = meant ? `Did you mean ${meant}?` : 'See: postern mcp list';
    throw new PosternError('usage', `--servers names ${name}, which is not configured. ${hint}`);
  }
  return { readOnly, conversations, servers, noApprovals: !approvals, allowAlways, approveOverHttp, elicitApprovals };
}

/** The arguments that would give the scope. */
export function scopeArguments(scope: ClientScope): string[] {
  const flags = [
    scope.readOnly && '--read-only',
    ...(scope.conversations ?? []).map((glob) => ['--conversations', glob]),
    scope.servers && ['--servers', scope.servers.join()],
    scope.noApprovals && '--no-approvals',
    scope.allowAlways && '--allow-always',
    scope.approveOverHttp && '--approve-over-http',
    scope.elicitApprovals && '--elicit-approvals',
  ];
  return flags.flatMap((flag) => flag || []);
}

function scopeText(scope: ClientScope): string {
  return scopeArguments(scope).join(' ') || 'everything but approving';
}
