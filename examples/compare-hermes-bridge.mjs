// After `postern mcp import --from hermes`: makes the same calls to both bridges, and compares every field.
//   node examples/compare-hermes-bridge.mjs [--hermes PROGRAM] [--send TARGET]...
// It sends nothing unless given --send, which posts one real message from each program. It exits 1 on any difference
// that docs/hermes.md does not list.
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const { values: flags } = parseArgs({
  options: { hermes: { type: 'string', default: 'hermes' }, send: { type: 'string', multiple: true, default: [] } },
});

const isText = (value) => typeof value === 'string' && value !== '';
const isAdded = (theirs) => theirs === undefined;

/** Each deliberate difference: why, the fields that it covers, and what must still hold of the two values. */
const DELIBERATE = [
  [
    'added tools and parameters',
    /^tools\/list\.(contacts_search|\w+\.parameters\.(include_data|only_new|attachments))$/,
    isAdded,
  ],
  ['a failure sets isError', /\.isError$/, (theirs, ours) => !theirs && ours],
  [
    'errors have their own wording',
    /^(messages_send|permissions_respond|badly typed \w+)\.error$/,
    (a, b) => isText(a) && isText(b),
  ],
  [
    'a failed send says what became of it',
    /^messages_send\.(success|status|platform|chat_id)$/,
    (theirs, _, { error }) => error && isAdded(theirs),
  ],
  ['a send is always recorded', /^messages_send\.mirrored$/, (theirs, ours) => isAdded(theirs) && ours],
  ['message ids are new', /\.(id|message_id)$/, (a, b) => isText(a) && isText(b)],
  ['times are in UTC, to the millisecond', /_at$/, (a, b) => Math.abs(Date.parse(a) - Date.parse(b)) <= 1],
  ['times are in UTC, to the millisecond', /\.timestamp$/, (a, b) => typeof a === typeof b && Math.abs(a - b) <= 0.001],
  ['an unknown name is empty, not null', /_name$/, (theirs, ours) => theirs === null && ours === ''],
  [
    "a private chat is shown under the person's name",
    /\.display_name$/,
    (theirs, ours, { user_name }) => !theirs && ours === user_name,
  ],
  ["Slack's session keys hold the workspace", /\.session_key$/, (theirs, ours) => theirs === withoutWorkspace(ours)],
  ['input tokens include cached ones', /\.(input|total)_tokens$/, (theirs, ours) => ours > theirs],
  [
    'secrets are masked',
    /\.content$/,
    (theirs, ours) => ours?.includes('[REDACTED]') && theirs?.startsWith(ours.split('[REDACTED]')[0]),
  ],
  [
    'attachments are named in the text',
    /\.content$/,
    (theirs, ours) => ours?.replace(/\n\[attachment: .*\]/g, '') === theirs,
  ],
  [
    'summarised messages can still be read',
    /^messages_read\.(count|total_in_session)$/,
    (theirs, ours) => ours > theirs,
  ],
  [
    'MEDIA: counts only on a line of its own',
    /^inline MEDIA\.(count|attachments\.\d+)$/,
    (theirs, ours) => !ours || ours < theirs,
  ],
  [
    'every known chat is a channel',
    /^channels_list\.(count|\w+:[^.]*)$/,
    (theirs, ours) => isAdded(theirs) || (Number.isInteger(ours) && ours > theirs),
  ],
  [
    'a picture comes only with include_data',
    /^attachments_fetch\.attachments\.\d+\.(url|data)$/,
    (theirs, _, { data }) => data?.mimeType && (isAdded(theirs) || theirs.startsWith('data:')),
  ],
];

function withoutWorkspace(key) {
  return key?.replace(/^(agent:main:slack:\w+):[TE][A-Z\d]+:/, '$1:');
}

async function connect(command, ...args) {
  const client = new Client({ name: 'compare', version: '1' });
  await client.connect(new StdioClientTransport({ command, args: [...args, 'mcp', 'serve'], env: process.env }));
  return client;
}

async function toolsOf(client) {
  const describe = ({ type, anyOf, default: usual }) => ({ type: type ?? anyOf[0].type, default: usual ?? null });
  return Object.fromEntries(
    (await client.listTools()).tools.map(({ name, inputSchema: { properties, required = [] } }) => {
      const parameters = Object.entries(properties).map(([key, schema]) => [key, describe(schema)]);
      return [name, { required, parameters: Object.fromEntries(parameters) }];
    }),
  );
}

async function call(client, name, args) {
  const { content, isError = false } = await client.callTool({ name, arguments: args });
  const [{ text }] = content;
  return { isError, ...(text.startsWith('{') ? JSON.parse(text) : { error: text }) };
}

const tally = { calls: 0, equal: 0, deliberate: {}, unexplained: [] };

function compare(path, theirs, ours, parent) {
  if ([theirs, ours].every((value) => typeof value === 'object' && value !== null)) {
    for (const key of Object.keys({ ...theirs, ...ours })) compare(`${path}.${key}`, theirs[key], ours[key], ours);
    return;
  }
  if (theirs === ours) return void tally.equal++;
  const [why] = DELIBERATE.find(([, fields, holds]) => fields.test(path) && holds(theirs, ours, parent)) ?? [];
  if (why) tally.deliberate[why] = (tally.deliberate[why] ?? 0) + 1;
  else tally.unexplained.push(`${path}: Hermes ${JSON.stringify(theirs)}, postern ${JSON.stringify(ours)}`);
}

/** `ourArgs` differ where they hold an id that each program gave out. */
async function both(name, args = {}, { ourArgs = args, label = name, view = (result) => result } = {}) {
  const results = [await call(hermes, name, args), await call(postern, name, ourArgs)];
  tally.calls++;
  compare(label, ...results.map(view));
  return results;
}

async function compareConversation(theirKey, ourKey) {
  const inBoth = (name, args, { ourArgs = args, ...options } = {}) =>
    both(name, { session_key: theirKey, ...args }, { ...options, ourArgs: { session_key: ourKey, ...ourArgs } });
  await inBoth('conversation_get');
  // Before the messages that Hermes shows, postern also has those that were summarised.
  const view = (result, _, [theirs]) => ({ ...result, messages: result.messages?.slice(-theirs.count) });
  for (const limit of [1, -5, '2', 1000]) await inBoth('messages_read', { limit }, { view });
  const [theirs, ours] = await inBoth('messages_read', {}, { view });
  for (const [back, { id, content }] of (theirs.messages ?? []).toReversed().slice(0, 10).entries()) {
    const label = /\S.*MEDIA:/.test(content) ? 'inline MEDIA' : undefined;
    await inBoth(
      'attachments_fetch',
      { message_id: id },
      { label, ourArgs: { message_id: ours.messages?.at(-1 - back)?.id } },
    );
  }
  await inBoth('attachments_fetch', { message_id: 'none' });
}

/** Cursors are each program's own, so they are compared by kind. Hermes' feed begins with the whole history. */
async function compareSend(target) {
  const cursors = [];
  for (const client of [hermes, postern]) {
    let page = { next_cursor: 0 };
    do page = await call(client, 'events_poll', { after_cursor: page.next_cursor, limit: 200 });
    while (page.events.length > 0);
    cursors.push(page.next_cursor);
  }
  const [sent] = await both('messages_send', { target, message: 'A test of the bridge' });
  if (!sent.mirrored) return;
  const kinds = ({ cursor, timestamp, ...rest }) => ({ ...rest, cursor: typeof cursor, time: typeof timestamp });
  const [theirs, ourArgs] = cursors.map((after_cursor) => ({ after_cursor }));
  await both('events_wait', theirs, {
    ourArgs,
    view: ({ event, ...rest }) => ({ ...rest, event: event && kinds(event) }),
  });
  const view = ({ events, next_cursor }) => ({
    events: events.map(kinds),
    last: next_cursor === events.at(-1)?.cursor,
  });
  await both('events_poll', theirs, { ourArgs, view });
}

const hermes = await connect(flags.hermes);
const postern = await connect(process.execPath, fileURLToPath(new URL('../dist/postern.js', import.meta.url)));
try {
  compare('tools/list', await toolsOf(hermes), await toolsOf(postern));

  const [theirs, ours] = await both('conversations_list');
  const filters = [{ limit: 1 }, { limit: 0 }, { platform: 'Telegram' }, { platform: 'none' }, { platform: null }];
  for (const args of filters) await both('conversations_list', args);
  // Hermes' search throws on reaching a chat with no name, unless the platform has ruled that chat out.
  const hasNames = (platform) => theirs.conversations.every((chat) => chat.platform !== platform || chat.chat_name);
  for (const platform of ['telegram', 'discord', 'slack'].filter(hasNames)) {
    for (const search of ['E', ':group:', 'no such name']) await both('conversations_list', { platform, search });
  }
  for (const { session_key, session_id } of theirs.conversations) {
    const twin = ours.conversations.find((conversation) => conversation.session_id === session_id);
    await compareConversation(session_key, twin?.session_key ?? session_key);
  }
  await compareConversation('none', 'none');

  const byTarget = ({ channels, ...rest }) => ({
    ...rest,
    ...Object.fromEntries(channels.map((it) => [it.target, it])),
  });
  for (const platform of [undefined, 'SLACK', 'none']) await both('channels_list', { platform }, { view: byTarget });

  await both('events_poll', { after_cursor: 1e9 });
  await both('events_poll', { after_cursor: -1, session_key: 'none' });
  await both('events_wait', { after_cursor: 1e9, timeout_ms: 50 });
  await both('events_wait', { session_key: 'none', timeout_ms: -1 });
  await both('permissions_list_open');
  for (const decision of ['deny', 'maybe']) await both('permissions_respond', { id: 'none', decision });
  for (const target of ['', 'nowhere:1']) await both('messages_send', { target, message: 'never sent' });
  await both('messages_send', { target: 'nowhere:1', message: '' });
  for (const args of [{}, { session_key: [] }])
    await both('messages_read', args, { label: 'badly typed messages_read' });
  for (const target of flags.send) await compareSend(target);
} finally {
  await Promise.all([hermes.close(), postern.close()]);
}

console.log(
  `${tally.calls} calls: ${tally.equal} fields are equal, and ${tally.unexplained.length} differ unexplained.`,
);
for (const [why, count] of Object.entries(tally.deliberate)) console.log(`  deliberate, ${count}: ${why}`);
for (const line of tally.unexplained) console.log(`  DIFFERENT ${line}`);
process.exitCode = tally.unexplained.length > 0 ? 1 : 0;
