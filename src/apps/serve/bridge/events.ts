import { Feed } from './feed.js';
import { type BridgeTool, defineTool, flag, limit, optionalText, whole } from './tool.js';

const START = {
  after_cursor: whole('Only events after this cursor; 0 is the start of the log', { min: 0, max: 1e18, usual: 0 }),
  session_key: optionalText('Only this conversation'),
};
const ONLY_NEW = flag('Pass over what has already happened, in place of after_cursor');

export const eventsPoll: BridgeTool = defineTool({
  name: 'events_poll',
  title: 'Read events',
  description:
    'Reads events after a cursor, oldest first: message, approval_requested and approval_resolved. ' +
    'Pass next_cursor to the next call. Cursors stay valid across restarts.',
  parameters: { ...START, limit: limit(20), only_new: ONLY_NEW },
  async run({ after_cursor, session_key, limit, only_new }, call) {
    const feed = new Feed(call, session_key);
    const after = only_new ? await feed.latest() : after_cursor;
    const events = await feed.read(after, limit);
    return { events, next_cursor: events.at(-1)?.cursor ?? after };
  },
});

export const eventsWait: BridgeTool = defineTool({
  name: 'events_wait',
  title: 'Wait for an event',
  description:
    "Gives the first event after a cursor, waiting if there is none yet. Pass the event's cursor to the next call.",
  parameters: {
    ...START,
    timeout_ms: whole('How long to wait, up to 300000', { min: 0, max: 300_000, usual: 30_000 }),
    only_new: ONLY_NEW,
  },
  async run({ after_cursor, session_key, timeout_ms, only_new }, call) {
    const feed = new Feed(call, session_key);
    const after = only_new ? await feed.latest() : after_cursor;
    const timeout = new AbortController();
    const stopTimer = call.host.clock.after(timeout_ms, () => timeout.abort());
    try {
      return { event: await feed.wait(after, AbortSignal.any([call.signal, timeout.signal])) };
    } catch (error) {
      if (!timeout.signal.aborted) throw error;
      return { event: null, reason: 'timeout' };
    } finally {
      stopTimer();
    }
  },
});
