import type { Host } from '../../../../host.js';
import { PosternError } from '../../../../lib/errors.js';
import { nearest } from '../../../../lib/text.js';
import type { ClientScope } from '../../../../types/clients.js';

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

export function scopeText(scope: ClientScope): string {
  return scopeArguments(scope).join(' ') || 'everything but approving';
}
