import { PosternError } from '../../lib/errors.js';
import { asObject, asText, type JsonObject } from '../../lib/json.js';
import { oneLine } from '../../lib/text.js';
import { holdWebSocket } from '../../net/websocket.js';
import type { ToolContext } from '../context.js';
import { type ServiceRequest, withDeadline } from '../outside/service.js';
import type { Speech } from './speech.js';

const SAMPLE_RATE = 24_000;
const FASTEST = 1.5;
const MAX_AUDIO_BYTES = 32 << 20;
const READ_ALOUD = "Read the user's message aloud, word for word. Do not answer it, and add nothing.";

/** Speech as a WAV file, from OpenAI's Realtime API, which succeeds its speech endpoint. */
export async function speakRealtime(
  speech: Speech,
  { model, voice, service, base, headers, advice, timeoutMs }: Omit<ServiceRequest, 'path'> & Voice,
  context: ToolContext,
): Promise<Buffer> {
  const url = new URL(`${(await context.expand(base)).trim().replace(/\/+$/, '')}/realtime`);
  url.searchParams.set('model', model);
  const fail = (what: string): PosternError => new PosternError('service_failed', `${service} ${what}`);
  const done = new AbortController();
  const pieces: Buffer[] = [];
  let bytes = 0;

  const receive = (event: JsonObject, send: (event: JsonObject) => void): void => {
    if (event.type === 'session.created') {
      for (const order of ordersFor(speech, voice)) send(order);
    } else if (event.type === 'response.output_audio.delta') {
      const piece = Buffer.from(asText(event.delta) ?? '', 'base64');
      pieces.push(piece);
      bytes += piece.length;
      if (bytes > MAX_AUDIO_BYTES) throw fail('sent too much audio.');
    } else if (event.type === 'error') {
      const { code, message } = asObject(event.error);
      throw fail(
        `answered: ${oneLine(asText(message) ?? 'an error.', 300)}${code === 'invalid_api_key' ? ` ${advice}` : ''}`,
      );
    } else if (event.type === 'response.done') {
      const { status, status_details: details } = asObject(event.response);
      const { reason, error } = asObject(details);
      const why = asText(reason) ?? asText(asObject(error).code) ?? String(status);
      const next = reason === 'max_output_tokens' ? ' Give it a shorter text.' : '';
      if (status !== 'completed') throw fail(`did not finish (${oneLine(why, 100)}).${next}`);
      done.abort();
    }
  };

  await withDeadline({ what: service, ms: timeoutMs }, context.signal, context.clock, async (signal) => {
    try {
      const code = await holdWebSocket(
        url,
        { headers, receive },
        context.net.connect,
        AbortSignal.any([signal, done.signal]),
      );
      throw fail(`hung up before the end (code ${code}).`);
    } catch (error) {
      if (!done.signal.aborted) throw error;
    }
  });
  if (bytes === 0) throw fail('sent no audio.');
  return Buffer.concat([wavHeader(bytes), ...pieces]);
}

type Voice = { model: string; voice: string };

function ordersFor({ text, speed, instructions }: Speech, voice: string): JsonObject[] {
  const output = { format: { type: 'audio/pcm', rate: SAMPLE_RATE }, voice, speed: Math.min(speed, FASTEST) };
  const response = {
    conversation: 'none',
    output_modalities: ['audio'],
    instructions: instructions ? `${READ_ALOUD} How to speak: ${instructions}` : READ_ALOUD,
    input: [{ type: 'message', role: 'user', content: [{ type: 'input_text', text }] }],
  };
  return [
    { type: 'session.update', session: { type: 'realtime', audio: { output } } },
    { type: 'response.create', response },
  ];
}

/** For one channel of 16-bit samples. */
function wavHeader(bytes: number): Buffer {
  const header = Buffer.alloc(44);
  header.write('RIFF');
  header.writeUInt32LE(36 + bytes, 4);
  header.write('WAVEfmt ', 8);
  header.writeUInt32LE(16, 16);
  header.writeUInt16LE(1, 20);
  header.writeUInt16LE(1, 22);
  header.writeUInt32LE(SAMPLE_RATE, 24);
  header.writeUInt32LE(SAMPLE_RATE * 2, 28);
  header.writeUInt16LE(2, 32);
  header.writeUInt16LE(16, 34);
  header.write('data', 36);
  header.writeUInt32LE(bytes, 40);
  return header;
}
