// What a client may do, worked out from the server's flags and the client's token.
import { matchesGlob } from '../../lib/text.js';
import type { ClientScope } from '../../types/clients.js';

/** What a client may do, with the server's flags, its token and its transport all taken into account. */
export interface Permissions {
  readonly write: boolean;
  readonly seeApprovals: boolean;
  /** Whether it is shown the pending requests of other clients. A client with a token is not. */
  readonly seeOtherClients: boolean;
  readonly answerApprovals: boolean;
  /** Whether its yes may outlast the conversation. */
  readonly allowAlways: boolean;
  /** Whether its own calls may be put to its user. */
  readonly elicitApprovals: boolean;
  /** Whether any glob narrows the conversations. */
  readonly someConversations: boolean;
  /** Whether it may use the tool server. A token that was made for some servers or conversations may not. */
  readonly borrowTools: boolean;
  /** Whether lent tools open the owner's files for it. A client on stdio could do so itself. */
  readonly nameFiles: boolean;
  /** Takes all the names that one conversation goes by. */
  conversation(...names: readonly string[]): boolean;
  server(name: string): boolean;
}

/**
 * A client on stdio has the server's flags. A token is narrowed by them, and gains nothing from them. `isChild` is for
 * a server that postern itself started, through which the agent could otherwise approve its own calls.
 */
export function permissionsOf(flags: ClientScope, token: ClientScope | undefined, isChild: boolean): Permissions {
  const scopes = token ? [flags, forItsPurpose(token)] : [flags];
  const write = scopes.every((scope) => !scope.readOnly);
  const seeApprovals = scopes.every((scope) => !scope.noApprovals);
  const approves = write && seeApprovals && !isChild;
  const matchers = scopes.flatMap(({ conversations }) => (conversations ? [matcherOf(conversations)] : []));
  return {
    write,
    seeApprovals,
    seeOtherClients: token === undefined,
    answerApprovals: approves && (token?.approveOverHttp ?? true),
    allowAlways: approves && (token ?? flags).allowAlways,
    elicitApprovals: approves && (token?.elicitApprovals ?? true),
    borrowTools: !token?.servers && !token?.conversations,
    nameFiles: token === undefined,
    someConversations: matchers.length > 0,
    conversation: (...names) => matchers.every((matches) => names.some(matches)),
    server: (name) => scopes.every(({ servers }) => servers?.includes(name) ?? true),
  };
}

/** Every HTTP server takes the same tokens. One that was narrowed for the hub must not open all of the bridge, nor the reverse. */
function forItsPurpose(token: ClientScope): ClientScope {
  const { conversations, servers, approveOverHttp, elicitApprovals } = token;
  return {
    ...token,
    conversations: conversations ?? (servers && !approveOverHttp ? [] : undefined),
    servers: servers ?? (conversations && !elicitApprovals ? [] : undefined),
  };
}

function matcherOf(globs: readonly string[]): (name: string) => boolean {
  return (name) => globs.some((glob) => matchesGlob(glob.toLowerCase(), name.toLowerCase()));
}
