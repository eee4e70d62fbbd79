import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CallQueue } from '../../../src/mcp/connection/index.js';
import { transition } from '../../../src/mcp/connection/lifecycle.js';
import { readLine, reportOversize, splitLines } from '../../../src/mcp/connection/transports/messages.js';

const reason = 'because';
const REFUSED = { type: 'refused', reason, lasting: false };
const event = fc.oneof(
  fc.constantFrom('wanted', 'due', 'connected', 'retired').map((type) => ({ type })),
  fc.constantFrom(
    { type: 'wanted' },
    REFUSED,
    REFUSED,
    { ...REFUSED, lasting: true },
    { type: 'unauthorized', reason },
  ),
  fc.boolean().map((served) => ({ type: 'dropped', reason, served })),
);
const history = fc.array(fc.record({ event, ms: fc.nat(60_000), random: fc.nat(999).map((n) => n / 1000) }), {
  maxLength: 80,
  size: 'max',
});

function statesOf(steps) {
  let [state, now] = [{ status: 'idle' }, 0];
  return [state].concat(
    steps.map(({ event, ms, random }) => {
      now += ms;
      state = transition(Object.freeze(state), event, { now, random });
      return state;
    }),
  );
}
const after = (state, ...events) => events.reduce((at, each) => transition(at, each, { now: 0, random: 0 }), state);
const inEveryState = (check) => fc.assert(fc.property(history, (steps) => statesOf(steps).forEach(check)));

/** The waits until the quick retries are used up, when every attempt fails. */
function quickWaits(state) {
  return state.status === 'backoff' ? [state.waitMs, ...quickWaits(after(state, { type: 'due' }, REFUSED))] : [];
}

describe('the life cycle', () => {
  test('no history leaves a server beyond a call, or a waiting one without a timer', () => {
    inEveryState((state) => {
      expect(after(state, { type: 'wanted' }, { type: 'connected' }).status).toBe('ready');
      if (['idle', 'connecting', 'ready'].includes(state.status)) return;
      expect(state.waitMs >= 800 && state.waitMs <= (state.status === 'failed' ? 300_000 : 60_000)).toBe(true);
      expect(after(state, { type: 'due' }).status).toBe('connecting');
    });
  });

  test('closed is reached from anywhere and never left', () => {
    fc.assert(
      fc.property(history, fc.array(event), (steps, later) => {
        expect(after(statesOf(steps).at(-1), { type: 'close' }, ...later)).toEqual({ status: 'closed' });
      }),
    );
  });

  test('whatever went before, a drop after a served call gets five tries from one second', () => {
    inEveryState((state) => {
      const dropped = after(
        state,
        { type: 'wanted' },
        { type: 'connected' },
        { type: 'dropped', reason, served: true },
      );
      expect(quickWaits(dropped)).toEqual([1000, 2000, 4000, 8000, 16_000]);
    });
  });

  test('waiting for a login uses up no try', () => {
    inEveryState((state) => {
      if (state.status === 'connecting')
        expect(after(state, { type: 'unauthorized', reason }, { type: 'due' })).toEqual(state);
    });
  });

  test('a second caller never starts a second attempt', () => {
    inEveryState((state) => {
      const wanted = after(state, { type: 'wanted' });
      expect(after(wanted, { type: 'wanted' }, { type: 'due' })).toBe(wanted);
    });
  });

  test('a server that dies right after each handshake ends up on the slow probe', () => {
    const cycle = [{ type: 'wanted' }, { type: 'connected' }, { type: 'dropped', reason, served: false }];
    expect(after({ status: 'idle' }, ...Array(6).fill(cycle).flat())).toMatchObject({
      status: 'failed',
      waitMs: 60_000,
    });
  });
});

describe('reading output', () => {
  test('lines come out the same however the bytes are cut, and only long ones are skipped', () => {
    const line = fc.string({ unit: 'grapheme', maxLength: 30, size: 'max' });
    fc.assert(
      fc.property(fc.array(line), fc.integer({ min: 1, max: 50 }), (lines, step) => {
        const seen = [];
        const push = splitLines(
          {
            onLine: (bytes) => seen.push(String(bytes)),
            onOverflow: (_head, tail) => tail !== undefined && seen.push({ tail }),
          },
          40,
        );
        const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(''));
        for (let at = 0; at < bytes.length; at += step) push(bytes.subarray(at, at + step));
        expect(seen).toEqual(lines.map((text) => (Buffer.byteLength(text) > 40 ? { tail: text } : text)));
      }),
    );
  });

  test('a reply is found behind any text', () => {
    fc.assert(
      fc.property(fc.string(), fc.nat(), fc.string(), (noise, id, text) => {
        const reply = { jsonrpc: '2.0', id, result: { text } };
        expect(readLine(noise + JSON.stringify(reply)).messages).toEqual([reply]);
      }),
    );
  });

  test("a server's debug print of our request is noise", () => {
    const line = 'received {"jsonrpc":"2.0","id":1,"method":"tools/call"}';
    expect(readLine(line)).toEqual({ messages: [], noise: line });
  });

  test.each([
    ['{"jsonrpc":"2.0","id":7,"result":{"id":1', '', [7]],
    ['{"result":{"id":1', '"id":2},"jsonrpc":"2.0","id":7}\r', [7]],
    ['data: {"result": {', '}, "id": 7, "jsonrpc": "2.0"}', [7]],
    ['{"result":{"id":1', '', [undefined]],
    ['{"jsonrpc":"2.0","id":7,"method":"sampling/createMessage","params":{"result":', '', []],
  ])('the request that a huge message answers is read from its ends: %s', (head, tail, expected) => {
    const ids = [];
    reportOversize({ onUnreadable: (id) => ids.push(id) }, head, tail);
    expect(ids).toEqual(expected);
  });
});

test('queued calls keep their order and their limit, whoever gives up and when', async () => {
  const jobs = fc.array(fc.record({ ticks: fc.nat(5), givesUpAt: fc.option(fc.nat(40)) }), { maxLength: 12 });
  const wait = async (ticks) => {
    for (let i = 0; i < ticks; i++) await undefined;
  };
  await fc.assert(
    fc.asyncProperty(jobs, async (list) => {
      const queue = new CallQueue('fx', 1);
      const log = [];
      const run = ({ ticks, givesUpAt }, index) => {
        const controller = new AbortController();
        if (givesUpAt !== null) wait(givesUpAt).then(() => controller.abort());
        return queue.run(controller.signal, async () => {
          log.push(index);
          await wait(ticks);
          log.push(index);
        });
      };
      await Promise.allSettled(list.map(run));
      await run({ ticks: 0, givesUpAt: null }, list.length);
      expect(log).toEqual(log.toSorted((a, b) => a - b));
      expect(list.every(({ givesUpAt }, index) => givesUpAt !== null || log.includes(index))).toBe(true);
    }),
  );
});
