import { onTestFinished } from 'vitest';
import { openPlatforms } from '../../../src/messaging/platforms/index.js';
import { createNet } from '../../../src/net/index.js';
import { startPlatform } from '../../fixtures/platforms/index.js';
import { fakeClock } from '../../support/clock.js';
import { until } from '../../support/postern.js';

/** An adapter on its real library, talking to its stand-in. The waits between connections follow `clock`. */
export async function rig(name, { env = () => ({}), netEnv = {}, ...options } = {}) {
  const clock = fakeClock();
  const chat = await startPlatform(name, { now: clock.now, ...options });
  const net = createNet(netEnv);
  const logs = [];
  const stops = [];
  const whole = new AbortController();
  const { signal } = whole;
  onTestFinished(async () => {
    whole.abort();
    await Promise.all(stops.map((stop) => stop()));
    await Promise.all([net.close(), chat.close()]);
  });
  const log = (_level, text) => logs.push(text);
  const platform = await openPlatforms({ ...chat.env, ...env(chat) }, { ...net, clock, log }).open(name);
  const ada = chat.user('ada');
  let sends = 0;
  const send = (to, message) => platform.send(to, message, (++sends).toString(16).padStart(24, '0'), signal);

  /** Starts listening. `store` stands for the gateway's database, and `outcome` is the error that ended it, if any. */
  function start({ store = () => {}, cursor } = {}) {
    const controller = new AbortController();
    const run = { received: [], statuses: [], cursor };
    const listener = {
      cursor,
      commands: [{ name: 'reload-mcp', description: 'Reconnect the servers' }],
      status: (status) => run.statuses.push(status),
      saveCursor: async (saved) => void Object.assign(run, { cursor: saved }),
      async receive(inbound) {
        const answer = await store(inbound);
        run.received.push(inbound);
        return answer;
      },
    };
    run.outcome = platform.listen(listener, controller.signal).catch((error) => error);
    run.reaches = (state) => until(() => run.statuses.at(-1).state === state && run.statuses.at(-1));
    run.heard = (count) => until(() => run.received.length >= count && run.received);
    run.stop = () => {
      controller.abort();
      return run.outcome;
    };
    stops.push(run.stop);
    return run;
  }

  async function listen(how) {
    const run = start(how);
    await run.reaches('connected');
    await until(chat.connected);
    return run;
  }

  /** Lets the wait before the next connection pass. */
  async function retry(ms = 120_000) {
    await until(() => clock.pending() > 0);
    await clock.advance(ms);
  }

  async function reply(to, markdown) {
    for (const part of platform.render(markdown)) await send(to, text(part.markup));
    return chat.messages(to);
  }
  return { chat, platform, clock, logs, signal, ada, dm: chat.dm(ada), send, reply, start, listen, retry };
}

export const text = (markup, more) => ({ kind: 'text', text: markup, plain: false, ...more });
