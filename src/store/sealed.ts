/**
 * The rows that could make a host run something, send something or trust someone, and the columns of each that its seal
 * covers. `key` names the row. This is a stored format: a change to it makes every existing row of that kind fail.
 */
export const SIGNED = {
  approvals: {
    key: ['id'],
    rest: [
      'principal',
      'conversationId',
      'throughClient',
      'request',
      'createdAt',
      'expiresAt',
      'status',
      'answer',
      'answeredBy',
    ],
  },
  grants: { key: ['id'], rest: ['principal', 'subject', 'label', 'conversationId', 'server'] },
  trusted: { key: ['digest'], rest: ['path'] },
  pins: { key: ['server', 'identity', 'tool'], rest: ['digest', 'definition', 'reviewed'] },
  tokens: { key: ['id'], rest: ['name', 'digest', 'scope'] },
  jobs: { key: ['id'], rest: ['definition', 'madeBy', 'paused', 'nextRunAt', 'completed', 'revision', 'claims'] },

  pairings: { key: ['platform', 'userId'], rest: [] },
  pairing_requests: { key: ['platform', 'userId'], rest: ['userName', 'chatId', 'salt', 'hash', 'createdAt'] },
  inbox: { key: ['id'], rest: ['platform', 'body', 'createdAt', 'attempts', 'conversationId', 'position'] },
  /** Discord's names the address that is given the bot's token, and whose events are believed. */
  cursors: { key: ['platform'], rest: ['bot', 'value'] },
  outbox: {
    key: ['id'],
    rest: ['batch', 'position', 'platform', 'chatId', 'threadId', 'body', 'status', 'messageId', 'createdAt'],
  },
  chats: { key: ['sessionKey'], rest: ['conversationId', 'platform', 'chatType', 'chatId', 'threadId'] },
  chat_conversations: { key: ['conversationId'], rest: ['sessionKey'] },
  directory: { key: ['platform', 'chatId', 'threadId'], rest: ['chatType', 'name', 'workspace', 'server'] },

  conversations: { key: ['id'], rest: ['principal', 'workspace', 'title', 'summary', 'summarised'] },
  messages: { key: ['conversationId', 'position'], rest: ['id', 'body'] },
  /** A second seal on `messages`, for readers that leave out the body with its pictures. */
  spoken: { key: ['id'], rest: ['conversationId', 'role', 'spoken', 'spokenPosition', 'createdAt'] },
  held_messages: { key: ['conversationId'], rest: ['principal', 'body'] },
  events: { key: ['type', 'subject'], rest: ['principal', 'conversationId', 'sessionKey', 'createdAt'] },
  notes: { key: ['conversationId', 'principal', 'kind'], rest: ['body'] },
  cards: { key: ['id'], rest: ['board', 'principal', 'title', 'body', 'assignee', 'stage', 'result'] },
  card_events: { key: ['cardId', 'revision'], rest: ['principal', 'kind', 'text'] },
} as const;

export type Kind = keyof typeof SIGNED;
export type Field<K extends Kind> = (typeof SIGNED)[K]['key' | 'rest'][number];

export const KINDS = Object.keys(SIGNED) as Kind[];

export const fieldsOf = (kind: Kind): string[] => [...SIGNED[kind].key, ...SIGNED[kind].rest];
export const tableOf = (kind: Kind): string => (kind === 'spoken' ? 'messages' : kind);
export const signatureColumnOf = (kind: Kind): string => (kind === 'spoken' ? 'spoken_seal' : 'seal');

/** The fields whose column has another name. */
const COLUMNS: Readonly<Record<string, string>> = {
  owner: 'holder',
  leasedUntil: 'held_until',
  position: 'place',
  spokenPosition: 'spoken_place',
  signature: 'seal',
};

export function columnOf(field: string): string {
  return COLUMNS[field] ?? field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}
