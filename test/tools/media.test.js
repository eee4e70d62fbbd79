import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseSettings } from '../../src/config/parse.js';
import { startProvider } from '../fixtures/providers/index.js';
import { KEY, MP3, startOpenAi } from '../fixtures/web/services.js';
import { PNG, startSite } from '../fixtures/web/site.js';
import { needsProgram } from '../support/needs.js';
import { writeTree } from '../support/postern.js';
import { allowing, hostWith } from './host.js';

const espeak = process.platform === 'linux' && needsProgram("the system's voice", 'espeak-ng');

test('vision_analyze shows the model a file or a download, and nothing that is guarded', async () => {
  const model = await startProvider('chat', async () => ({ text: 'A dot.' }));
  const [site, inner] = [await startSite({ '/dot': { body: PNG }, '/page': 'text' }), await startSite({})];
  const config = { ...allowing(site), model: model.config, auxiliary: { vision: { provider: 'auto', model: 'eyes' } } };
  const { call, work, home } = await hostWith(config);
  writeTree(work, { 'dot.png': PNG });
  writeTree(home, { 'mcp-tokens/dot.png': PNG });
  const look = (source) => call('vision_analyze', { image_url: source, question: 'What is it?' });
  for (const source of ['dot.png', `${site.url}/dot`, `data:image/png;base64,${PNG.toString('base64')}`]) {
    expect((await look(source)).json).toEqual({ success: true, analysis: 'A dot.' });
    expect(JSON.stringify(model.requests.at(-1).body)).toContain(PNG.toString('base64'));
  }
  expect(model.requests[0].body.model).toBe('eyes');
  expect((await look(join(home, 'mcp-tokens/dot.png'))).outcome).not.toMatch(/^(ok|error)$/);
  expect((await look(inner.url)).text).toContain('security.private_allowlist');
  expect((await look(`${site.url}/page`)).text).toContain('is not a PNG');
  expect([model.requests.length, inner.connections]).toEqual([3, 0]);
});

test('without a model, the caller gets the image', async () => {
  const { call, work } = await hostWith();
  writeTree(work, { 'dot.png': PNG });
  const { result } = await call('vision_analyze', { image_url: 'dot.png', question: 'What?' });
  expect(result.content[1]).toEqual({ type: 'image', mimeType: 'image/png', data: PNG.toString('base64') });
});

test('image_generate draws, edits what it drew, and says why not', async () => {
  const service = await startOpenAi();
  const { call } = await hostWith({ image_gen: { openai: service.config } }, { MEDIA_API_KEY: KEY });
  const { image } = (await call('image_generate', { prompt: 'a gate', aspect_ratio: 'portrait' })).json;
  expect(readFileSync(image)).toEqual(PNG);
  expect(
    (await call('image_generate', { prompt: 'red', image_url: image, reference_image_urls: [image] })).outcome,
  ).toBe('ok');
  expect(service.seen).toMatchObject([{ size: '1024x1536' }, { size: 'auto', images: [{ size: PNG.length }, {}] }]);
  expect((await call('image_generate', { prompt: 'nothing' })).text).toContain('sent no image');
  expect((await call('image_generate', { prompt: 'busy' })).text).toContain('HTTP 429: Rate limit reached.');
});

test("OpenAI's key does not go to another address", async () => {
  const service = await startOpenAi();
  const { call } = await hostWith(
    { image_gen: { openai: { base_url: service.config.base_url } } },
    { OPENAI_API_KEY: KEY },
  );
  expect((await call('image_generate', { prompt: 'a gate' })).text).toContain('image_gen.openai.key_env');
  expect(service.requests[0].headers.authorization).toBeUndefined();
});

test('text_to_speech saves what the service says, and overwrites nothing', async () => {
  const service = await startOpenAi();
  const { call, work, host } = await hostWith({ tts: { openai: service.config } }, { MEDIA_API_KEY: KEY });
  expect(readFileSync((await call('text_to_speech', { text: 'Hello', speed: 9 })).json.file_path)).toEqual(MP3);
  const saving = { text: 'Hello', output_path: 'out/a.ogg', instructions: 'Softly' };
  expect((await call('text_to_speech', saving)).json.file_path).toBe(join(work, 'out/a.ogg'));
  expect((await call('text_to_speech', saving)).text).toContain('exists already');
  expect((await call('text_to_speech', saving, { principal: host.owner(['tts']) })).text).toContain('file toolset');
  expect((await call('text_to_speech', { text: 'a', output_path: 'run.sh' })).text).toContain('must end in .mp3');
  expect(service.seen).toMatchObject([{ speed: 4 }, { response_format: 'opus', instructions: 'Softly' }]);
  expect((await call('text_to_speech', { text: 'nothing' })).text).toContain('sent no audio');
  expect((await call('text_to_speech', { text: 'busy' })).text).toContain('HTTP 429');
});

test("text_to_speech uses OpenAI's Realtime API, and saves only a whole recording", async () => {
  const { model } = parseSettings('{}', 'config.yaml').settings.media.speech.openai;
  expect(model).toBe('gpt-realtime-2.1-mini');
  const service = await startOpenAi();
  const config = { tts: { openai: { ...service.config, model } } };
  const { call } = await hostWith(config, { MEDIA_API_KEY: KEY });
  const wav = readFileSync((await call('text_to_speech', { text: 'Hello', speed: 3 })).json.file_path);
  const header = '52494646 2c000000 57415645 666d7420 10000000 01000100 c05d0000 80bb0000 02001000 64617461 08000000';
  expect([wav.toString('hex', 0, 44), wav.toString('latin1', 44)]).toEqual([header.replaceAll(' ', ''), 'samples!']);
  expect(service.seen).toMatchObject([{ model, voice: 'alloy', speed: 1.5, output_modalities: ['audio'] }]);

  const problems = { long: 'shorter text', lost: 'hung up before the end', nothing: 'sent no audio' };
  for (const [text, problem] of Object.entries(problems)) {
    expect((await call('text_to_speech', { text })).text).toContain(problem);
  }
  expect((await call('text_to_speech', { text: 'a', output_path: 'a.mp3' })).text).toContain('must end in .wav');
  const stranger = await hostWith(config, { MEDIA_API_KEY: 'another-key-0123456789' });
  expect((await stranger.call('text_to_speech', { text: 'a' })).text).toContain('Check MEDIA_API_KEY');
});

test.runIf(espeak)("the system's voice speaks what looks like an option, and a call cannot leave it", async () => {
  const service = await startOpenAi();
  const { call } = await hostWith({ tts: { provider: 'system', openai: service.config } }, { MEDIA_API_KEY: KEY });
  const say = async (speed) =>
    readFileSync((await call('text_to_speech', { text: '--help is here', speed, provider: 'openai' })).json.file_path);
  const [slow, fast] = [await say(1), await say(2)];
  expect(slow.toString('latin1', 8, 12)).toBe('WAVE');
  expect(slow.length).toBeGreaterThan(fast.length);
  expect(service.requests).toEqual([]);
});
