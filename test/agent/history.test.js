import { expect, test } from 'vitest';
import { History } from '../../src/agent/history.js';
import { NO_USAGE } from '../../src/types/model.js';

const said = (text) => ({ role: 'assistant', parts: [{ type: 'text', text }] });
const model = {
  async *stream() {
    yield { type: 'reply', message: said('in short'), stop: 'end', usage: NO_USAGE };
  },
};
const lease = { summary: null, summarised: 0, append() {}, compact() {}, release() {} };

test("the user's request outlives every compaction of its turn, word for word", async () => {
  await History.withLease({ acquire: async () => lease, messages: async () => [] }, {}, async (history) => {
    await history.append({ role: 'user', content: [{ type: 'text', text: 'count the sheep' }] });
    for (const step of ['one', 'two', 'three']) {
      await history.append(said(step));
      expect(await history.compact(model, 0, 2000, new AbortController().signal)).toBe(true);
      expect(history.messages[0].content[0].text).toMatch(/in short\n\nThe user's latest request: count the sheep$/);
    }
  });
});
