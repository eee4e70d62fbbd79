import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { runGateway } from '../../../src/apps/gateway/index.js';
import { openHost } from '../../../src/host.js';
import { startPlatform } from '../../fixtures/platforms/index.js';
import { startProvider } from '../../fixtures/providers/index.js';
import { newUser, until } from '../../support/postern.js';

export const RISKY = 'rm -rf doomed';

const textOf = (content) => (typeof content === 'string' ? content : content.map((part) => part.text ?? '').join('\n'));

/** The user's messages in a model request. */
export const saidTo = ({ body }) =>
  body.messages.filter(({ role }) => role === 'user').map(({ content }) => textOf(content));

/** Answers `re: TEXT`. `call NAME JSON` makes it call a tool and report the result, and `say TEXT` answers TEXT. */
export function parrot(request) {
  if (request.body.messages.at(-1).role === 'tool') return { text: `result: ${request.result}` };
  const said = saidTo(request).at(-1);
  const [, name, args] = /^call (\S+) ?(.*)$/s.exec(said) ?? [];
  if (name) return { calls: [{ name, args: args || '{}' }] };
  return { text: said.startsWith('say ') ? said.slice(4) : `re: ${said}` };
}

export const REPEAT = '(Possible repeat)\n';

/** The texts as a reader counts them: one that is marked as a repeat of the one before is left out. */
export const readOnce = (texts) =>
  texts
    .map((text) => text.replace(REPEAT, ''))
    .filter((text, at, bare) => !(texts[at].startsWith(REPEAT) && text === bare[at - 1]));

export const call = (name, args = {}) => `call ${name} ${JSON.stringify(args)}`;

/** A platform's stand-in with an owner `ada`, a model, and a home that is set up for both. */
export async function setStage(name, { script = parrot, config = {}, env, platform } = {}) {
  const chat = await startPlatform(name, { rateLimits: false, ...platform });
  onTestFinished(chat.close);
  const model = await startProvider('chat', script);
  const ada = chat.user('ada');
  const dm = chat.dm(ada);
  const variables = { ...chat.env, [`${name.toUpperCase()}_ALLOWED_USERS`]: ada.id, ...env?.({ chat, ada, dm }) };
  const user = newUser({ model: model.config, security: { tirith_enabled: false }, ...config }, variables);
  const stage = {
    chat,
    model,
    ada,
    dm,
    user,
    texts: (room = dm) => chat.messages(room).map(({ text }) => text),
    /** Waits for a message of the bot that matches. */
    sees: (pattern, room = dm) =>
      until(() => chat.messages(room).find(({ text }) => text.match(pattern))).catch((cause) => {
        throw new Error(`No ${pattern} among ${JSON.stringify(stage.texts(room))}\n${stage.log()}`, { cause });
      }),
    buttons: (room = dm) => until(() => chat.messages(room).find(({ buttons }) => buttons.length > 0)),
    say: (text, options) => chat.say(dm, ada, text, options),
    log: () =>
      existsSync(join(user.home, 'logs/postern.log')) ? readFileSync(join(user.home, 'logs/postern.log'), 'utf8') : '',
    /** Every byte of the store, with its journal. Reading it here would drop an in-process gateway's locks, so stop that first. */
    stored: () =>
      readdirSync(user.home)
        .filter((file) => file.startsWith('state.db'))
        .map((file) => readFileSync(join(user.home, file), 'latin1'))
        .join(''),
    async open(moreEnv) {
      const host = await openHost({ env: { ...user.env, ...moreEnv }, workspace: user.work, notify: () => {} });
      onTestFinished(host.close);
      return host;
    },
    /** Runs a gateway in this process. */
    async start(moreEnv, options) {
      const host = await stage.open(moreEnv);
      const stopping = new AbortController();
      const running = runGateway(host, stopping.signal, options);
      const stop = async () => {
        stopping.abort();
        await running;
        await host.close();
      };
      onTestFinished(stop);
      const idle = () =>
        until(async () => (await host.store.inbox.waiting()) + (await host.store.outbox.counts()).queued === 0);
      return { host, stop, idle };
    },
  };
  return stage;
}

export async function runningStage(name, options) {
  const stage = await setStage(name, options);
  const gateway = await stage.start();
  await until(stage.chat.connected);
  /** A new person whom the owner has paired. */
  const guest = async (userName = 'bob') => {
    const person = stage.chat.user(userName);
    await gateway.host.store.pairings.add({ platform: name, userId: person.id, userName, approvedAt: 1 });
    return person;
  };
  return { ...stage, ...gateway, guest };
}
