import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Keyboard, Prompt } from '../../../src/apps/cli/ask/prompt.js';
import { yesOrNo } from '../../../src/session/dialogue.js';
import { fakeClock } from '../../support/clock.js';

/** A prompt with a line to type in, and a clock that moves only on `wait`. */
function desk() {
  const clock = fakeClock();
  const state = { label: undefined, kept: [], answers: [] };
  const field = {
    show() {},
    label(text) {
      state.label = text;
    },
    keep: (line) => state.kept.push(line),
  };
  const prompt = new Prompt(field, new Keyboard(clock));
  const turns = async () => {
    for (let turn = 0; turn < 6; turn++) await setImmediate();
  };
  let line = '';
  return {
    state,
    async wait(ms) {
      await turns();
      await clock.advance(ms);
      await turns();
    },
    type(keys) {
      for (const key of keys) {
        prompt.key(line === '');
        if (key === '\r') prompt.enter(line);
        line = key === '\r' ? '' : line + key;
      }
    },
    ask: (signal = new AbortController().signal) =>
      prompt.ask(yesOrNo('Run it?'), signal).then(({ answer }) => state.answers.push(answer)),
  };
}

test('a question waits for a pause, and can be answered as soon as it shows', async () => {
  const { state, ask, wait, type } = desk();
  type('go\r');
  const asked = ask();
  await wait(499);
  expect(state.label).toBeUndefined();
  await wait(1);
  expect(state.label).toBe('Run it? (y/n)');
  type('y\r');
  await asked;
  expect(state).toEqual({ label: undefined, kept: ['go'], answers: [true] });
});

test('a yes that is repeated without a pause never counts, though the question shows', async () => {
  const { state, ask, wait, type } = desk();
  const asked = ask();
  for (let repeat = 0; repeat < 20; repeat++) {
    type('y\r');
    await wait(300);
  }
  expect(state).toEqual({ label: 'Run it? (y/n)', kept: [], answers: [] });
  await wait(200);
  type('n\r');
  await asked;
  expect(state.answers).toEqual([false]);
});

test('a yes for a question that was just withdrawn does not answer the next', async () => {
  const { state, ask, wait, type } = desk();
  const withdraw = new AbortController();
  const first = ask(withdraw.signal);
  await wait(5_000);
  withdraw.abort();
  await expect(first).rejects.toThrow();
  void ask();
  await wait(1_200);
  type('y\r');
  await wait(5_000);
  expect(state).toEqual({ label: 'Run it? (y/n)', kept: [], answers: [] });
});

test('wherever a question falls in a message, at any pace, it is no answer and is kept whole', async () => {
  const message = fc.stringMatching(/^[a-z ]{0,6}[ahw ](y|yes|n)$/);
  const pace = fc.array(fc.constantFrom(0, 40, 400, 600, 3_000), { minLength: 12, maxLength: 12 });
  const holds = async (text, cut, gaps) => {
    const { state, ask, wait, type } = desk();
    for (const [at, key] of [...`${text}\r`].entries()) {
      if (at === cut % (text.length + 1)) void ask();
      await wait(gaps[at]);
      type(key);
    }
    await wait(1_000);
    expect(state).toMatchObject({ kept: [text], answers: [] });
  };
  await fc.assert(fc.asyncProperty(message, fc.nat(), pace, holds), { numRuns: 60 });
});
