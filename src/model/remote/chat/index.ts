import { createParser } from 'eventsource-parser';
import { isJsonObject, parseJson, parseJsonExactly } from '../../../lib/json.js';
import type { Reply } from '../../../types/model.js';
import { Failure } from '../failure.js';
import type { Attempt, Delta } from '../wire.js';
import { Draft } from './draft.js';
import { chatRequest } from './request.js';

/** OpenAI's chat completions, as most endpoints speak them. */
export async function* chatWire(attempt: Attempt): AsyncGenerator<Delta, Reply> {
  const { endpoint, key, post } = attempt;
  const url = new URL(endpoint.baseUrl);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/chat/completions`;
  const body = await post(url, key ? { authorization: `Bearer ${key}` } : {}, chatRequest(attempt));

  const draft = new Draft();
  for await (const data of payloads(body)) {
    if (data.trim() === '[DONE]') {
      if (draft.finishReason || draft.hasWholeCalls()) return draft.reply();
      break;
    }
    const chunk = parseJsonExactly(data);
    if (!isJsonObject(chunk)) throw new Failure('bad_reply', `not JSON: ${data.slice(0, 200)}`);
    yield* draft.add(chunk);
  }
  if (!draft.finishReason) throw new Failure('cut_off', 'the stream ended early');
  return draft.reply();
}

/** The data of each event or, from an endpoint that does not stream, the whole body. */
async function* payloads(body: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  const ready: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => data.trim() && ready.push(data) });
  let whole: string | undefined = '';
  for await (const bytes of body) {
    const text = decoder.decode(bytes, { stream: true });
    parser.feed(text);
    whole = whole === undefined || ready.length > 0 ? undefined : whole + text;
    yield* ready.splice(0);
  }
  // A last event may lack its blank line. If it lacks more than that, the stream was cut.
  parser.feed('\n\n');
  yield* ready.filter((data) => data.trim() === '[DONE]' || parseJson(data));
  if (whole?.trim() && !/^(:|data:|event:)/m.test(whole)) yield whole;
}
