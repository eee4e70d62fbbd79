import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findHome } from '../../src/lib/home.js';
import { sha256 } from '../../src/lib/ids.js';
import { openModel } from '../../src/model/index.js';
import { prepare, runtimeEntry } from '../../src/model/local/prepare.js';
import { findWeights } from '../../src/model/local/source.js';
import { openLocalExecutor } from '../../src/sandbox/local.js';
import { scratch, writeTree } from '../support/postern.js';
import { modelOptions, serve } from './support.js';

const NAME = 'hf:maker/tiny/tiny.gguf';
const WEIGHTS = Buffer.from('GGUF'.padEnd(4_000, 'weights'));

/** A hub with one file. `send(response, bytes, count)` answers each download. */
async function startHub(send = (response, bytes) => response.end(bytes), { ranges = true } = {}) {
  const asked = [];
  const url = await serve((request, response) => {
    if (request.url === '/api/models/maker/tiny/tree/main') {
      return response.end(JSON.stringify([{ path: 'tiny.gguf', lfs: { oid: sha256(WEIGHTS), size: WEIGHTS.length } }]));
    }
    if (request.url !== '/maker/tiny/resolve/main/tiny.gguf') return response.writeHead(404).end();
    const from = ranges ? Number(/\d+/.exec(request.headers.range ?? '0')[0]) : 0;
    send(response.writeHead(from ? 206 : 200), WEIGHTS.subarray(from), asked.push(request.headers.range));
  });
  return { url, asked };
}

/** A home that has the runtime already, and an owner who says yes. */
async function setUp(hub, overrides, name = NAME) {
  const questions = [];
  const progress = [];
  const setup = { confirm: async (text) => questions.push(text) > 0, progress: (...args) => progress.push(args) };
  const options = modelOptions({}, { env: { HF_ENDPOINT: hub.url }, setup, ...overrides });
  mkdirSync(dirname(runtimeEntry(options.home)), { recursive: true });
  writeFileSync(runtimeEntry(options.home), '');
  const weights = await findWeights(name, options.home);
  return { file: weights.file, questions, progress, run: (more) => prepare(weights, { ...options, ...more }) };
}

describe('fetching weights', () => {
  test('asks once, shows progress and keeps the file', async () => {
    const { run, file, questions, progress } = await setUp(await startHub());
    await run();
    await run();
    expect(questions).toEqual([expect.stringContaining('tiny.gguf (from maker/tiny')]);
    expect(progress.at(-1)).toEqual(['tiny.gguf', 4_000, 4_000]);
    expect(readFileSync(file)).toEqual(WEIGHTS);
  });

  test.each([
    ['nobody is present', undefined],
    ['the answer is no', { confirm: async () => false }],
  ])('sends nothing and says what to set when %s', async (_name, setup) => {
    const fetch = () => expect.unreachable();
    const opening = openModel(modelOptions({ model: { provider: 'local' } }, { setup, fetch }));
    await expect(opening).rejects.toMatchObject({
      code: 'no_model',
      message: expect.stringContaining('POSTERN_LOCAL_DOWNLOAD=1'),
    });
  });

  test.each([true, false])('recovers from a broken download (ranges: %s)', async (ranges) => {
    const hub = await startHub(
      (response, bytes, count) => response.end(count === 1 ? bytes.subarray(0, 1_500) : bytes),
      { ranges },
    );
    const { run, file } = await setUp(hub);
    await run();
    expect(hub.asked).toEqual([undefined, 'bytes=1500-']);
    expect(readFileSync(file)).toEqual(WEIGHTS);
  });

  test('goes on after a cancelled download', async () => {
    const hub = await startHub((response, bytes, count) =>
      count === 1 ? response.write(bytes.subarray(0, 700)) : response.end(bytes),
    );
    const { run, file } = await setUp(hub);
    const cancel = new AbortController();
    const setup = { confirm: async () => true, progress: () => cancel.abort(new Error('Ctrl-C')) };
    await expect(run({ setup, signal: cancel.signal })).rejects.toThrow('Ctrl-C');
    expect(existsSync(file)).toBe(false);
    await run();
    expect([hub.asked[1], readFileSync(file)]).toEqual(['bytes=700-', WEIGHTS]);
  });

  test('keeps nothing of a file with the wrong checksum', async () => {
    const { run, file } = await setUp(await startHub((response, bytes) => response.end(Buffer.alloc(bytes.length))));
    await expect(run()).rejects.toThrow('checksum was wrong');
    expect(readdirSync(dirname(file))).toEqual([]);
  });

  test('names a model that the hub does not have', async () => {
    const { run } = await setUp(await startHub(), {}, 'hf:maker/other/x.gguf');
    await expect(run()).rejects.toThrow(/maker\/other\/x.gguf .*HTTP 404.*HF_ENDPOINT/);
  });
});

test('leaves no half-installed runtime when npm fails', async () => {
  const executor = openLocalExecutor();
  onTestFinished(() => executor.close());
  const folder = scratch();
  writeTree(folder, { 'mine.gguf': WEIGHTS });
  const npm_config_registry = await serve((_request, response) => response.writeHead(404).end('{}'));
  const env = { HOME: folder, PATH: process.env.PATH, POSTERN_LOCAL_DOWNLOAD: '1', npm_config_registry };
  const options = modelOptions({ model: { provider: 'local', default: folder } }, { executor, env });
  await expect(openModel(options)).rejects.toMatchObject({
    code: 'download_failed',
    message: expect.stringContaining('404'),
  });
  expect(readdirSync(join(options.home.root, 'local'))).toEqual([]);
});

describe("the user's own weights", () => {
  function find(name, ...files) {
    const home = findHome({ HOME: scratch() });
    writeTree(join(home.userHome, 'models'), Object.fromEntries(files.map((file) => [file, ''])));
    return findWeights(name, home);
  }

  test('are found in a folder, beside later shards and adapters', async () => {
    const { file } = await find(
      '~/models',
      'm-00001-of-00002.GGUF',
      'm-00002-of-00002.GGUF',
      'mmproj.gguf',
      'README.md',
    );
    expect(file).toMatch(/m-00001-of-00002.GGUF$/);
  });

  test.each([
    ['~/models', ['a.gguf', 'b.gguf'], 'holds a.gguf, b.gguf'],
    ['~/models', ['model.safetensors'], 'holds no .gguf file'],
    ['~/missing.gguf', [], 'There is no'],
    ['hf:maker/tiny/../../../x.gguf', [], 'There is no'],
  ])('%s with %j is refused', async (name, files, message) => {
    await expect(find(name, ...files)).rejects.toThrow(message);
  });
});
