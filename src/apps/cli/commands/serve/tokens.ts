import { PosternError } from '../../../../lib/errors.js';
import { createToken } from '../../../serve/tokens.js';
import type { Invocation } from '../../command.js';
import { isoTime, localTime, table } from '../../format.js';
import { readScope, type ScopeFlags, scopeText } from './scope.js';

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
