// Runs a real model. Prepare a folder with test/fixtures/providers/local/prepare.mjs, and name it in POSTERN_TEST_LOCAL.
import { existsSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Validator } from '@cfworker/json-schema';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findHome } from '../../src/lib/home.js';
import { openModel } from '../../src/model/index.js';
import { replyCalls, replyText } from '../../src/types/model.js';
import { ask, modelOptions, user } from '../model/support.js';
import { available, root } from '../support/needs.js';
import { jsonLines, newUser, writeTree } from '../support/postern.js';

const folder = resolve(process.env.POSTERN_TEST_LOCAL ?? '');
const weights = join(folder, 'model.gguf');
const prepared = available('the embedded model', 'POSTERN_TEST_LOCAL', existsSync(weights));
const model = { provider: 'local', default: weights, context_length: 2048, max_tokens: 120 };

async function open() {
  const opened = await openModel(modelOptions({ model }, { home: findHome({ POSTERN_HOME: folder }) }));
  onTestFinished(() => opened.close());
  return opened;
}

describe.runIf(prepared)('the embedded model', { timeout: 600_000 }, () => {
  test('answers through the command', async () => {
    const { home, run } = newUser({ model: { ...model, max_tokens: 8 } });
    symlinkSync(join(folder, 'local'), join(home, 'local'));
    const { stdout } = await run(['chat', '--json', '-t', 'todo', '-q', 'Say hello.']);
    const { stop, usage } = jsonLines(stdout).at(-1);
    expect(stop).toMatch(/^(answered|length)$/);
    expect(usage.inputTokens).toBeGreaterThan(0);
  });

  // What the model says is tested only at temperature 0 and on a fixed prompt. The command's has the date and the folder.
  test('reads a file through the filesystem server', async () => {
    const server = join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
    const files = {
      command: process.execPath,
      args: [server, '.'],
      tools: { include: ['read_text_file', 'list_directory'] },
    };
    const { work, run } = newUser({ mcp_servers: { files } });
    writeTree(work, { 'note.txt': 'The door code is 4817.' });
    const listed = JSON.parse((await run(['mcp', 'tools', 'files', '--json'])).stdout);
    const tools = listed.filter(({ offered }) => offered);
    const messages = [user('Read the file at the path "./note.txt". What is the door code in it?')];
    const [call] = replyCalls((await ask(await open(), { messages, tools, temperature: 0 })).message);
    expect(call.name).toBe('mcp__files__read_text_file');
    expect((await run(['mcp', 'call', 'files', call.name, '--input', call.arguments])).stdout).toContain('4817');
  });

  test("answers from a tool's result", async () => {
    const result = { content: [{ type: 'text', text: 'The door code is 4817.' }] };
    const messages = [
      user('Read note.txt. What is the door code in it?'),
      { role: 'assistant', parts: [{ type: 'call', id: 'a', name: 'read', arguments: '{"path":"note.txt"}' }] },
      { role: 'tool', callId: 'a', name: 'read', result, server: 'files' },
    ];
    const { message } = await ask(await open(), { messages, tools: [], temperature: 0 });
    expect(replyText(message)).toContain('4817');
  });

  test('writes only arguments that fit the schema, even at a high temperature', async () => {
    const properties = {
      'the "mode"': { enum: ['fäst', 'a\\b', 3] },
      point: { type: 'object', properties: { x: { type: ['integer', 'null'] }, ok: { type: 'boolean' } } },
    };
    const inputSchema = { type: 'object', properties, required: Object.keys(properties), additionalProperties: false };
    const request = {
      tools: [{ name: 'set', description: 'Sets it', inputSchema }],
      toolChoice: 'required',
      temperature: 2,
    };
    const [call] = replyCalls((await ask(await open(), request)).message);
    expect(new Validator(inputSchema).validate(JSON.parse(call.arguments)).errors).toEqual([]);
  });

  test('can be cancelled, refuses a prompt that does not fit, and answers after both', async () => {
    const local = await open();
    const cancel = new AbortController();
    const reading = async () => {
      const request = { system: '', messages: [user('Tell a long story.')], tools: [] };
      for await (const _ of local.stream(request, cancel.signal)) cancel.abort(new Error('Ctrl-C'));
    };
    await expect(reading()).rejects.toThrow('Ctrl-C');
    await expect(ask(local, { messages: [user('word '.repeat(3_000))] })).rejects.toMatchObject({
      code: 'context_overflow',
    });
    expect(await ask(local, { tools: [], maxTokens: 2 })).toMatchObject({ stop: 'length', usage: { outputTokens: 2 } });
  });
});
