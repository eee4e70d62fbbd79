// promised.txt is a snapshot of the documented surface, with a line for each thing that users and their scripts rely on.
// `npm test -- test/surface -u` updates it. A line that goes needs its upgrade step in CHANGELOG.md.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { declareProgram } from '../../src/apps/cli/program.js';
import { renderConfigSchema } from '../../src/config/reference.js';
import * as library from '../../src/index.js';
import { httpServer } from '../fixtures/servers/index.js';
import { calling, done, scriptedUser } from '../support/chat.js';
import { hostOf } from '../support/host.js';
import { root } from '../support/needs.js';
import { jsonLines, newUser, writeTree } from '../support/postern.js';

function* commandsUnder(command, path = [command.name()]) {
  yield { command, path };
  for (const child of command.commands) yield* commandsUnder(child, [...path, child.name()]);
}

const commands = [...commandsUnder(declareProgram(async () => {}))];

function commandsAndFlags() {
  return commands.flatMap(({ command, path }) => {
    const flags = command.options
      .filter(({ hidden }) => !hidden)
      .flatMap(({ short, long, argChoices = [] }) => [
        short && `${short} (${long})`,
        long,
        ...argChoices.map((choice) => `${long} ${choice}`),
      ]);
    const aliases = command.aliases().map((alias) => `(${alias})`);
    return [path.join(' '), ...[...aliases, ...flags].filter(Boolean).map((word) => [...path, word].join(' '))];
  });
}

test('every listing takes --json', () => {
  const isJson = ({ long }) => long === '--json';
  const listings = commands.filter(({ command }) => /^(List|Show|Find|Look)\b/.test(command.description()));
  const lacking = listings.filter(({ command }) => command.commands.length === 0 && !command.options.some(isJson));
  expect(listings.length).toBeGreaterThan(15);
  expect(lacking.map(({ path }) => path.join(' '))).toEqual([]);
});

function* keysIn(schema, path) {
  if (typeof schema !== 'object') return;
  for (const [name, inner] of Object.entries(schema.properties ?? {})) {
    yield `${path}.${name}`;
    yield* keysIn(inner, `${path}.${name}`);
  }
  yield* keysIn(schema.additionalProperties, `${path}.*`);
  yield* keysIn(schema.items, `${path}[]`);
  for (const branch of schema.anyOf ?? schema.oneOf ?? []) yield* keysIn(branch, path);
}

async function libraryExports() {
  const { env, work } = newUser({});
  const postern = await library.openPostern({ env, workspace: work });
  await postern.close();
  const source = readFileSync(join(root, 'src/index.ts'), 'utf8');
  const types = [...source.matchAll(/^export (?:type \{([^}]+)\}|interface (\w+))/gm)].flatMap(([, list, one]) =>
    (list ?? one).match(/\w+/g),
  );
  const methods = Object.keys(postern).map((name) => `Postern.${name}`);
  return [...Object.keys(library), ...methods, ...types.map((name) => `type ${name}`)];
}

async function toolsAndParameters() {
  const { env, work } = newUser({}, { TELEGRAM_BOT_TOKEN: '1:unused' });
  const host = await hostOf({ env, work });
  return host.builtinTools().flatMap(({ name, toolset, inputSchema }) => {
    const tool = `${toolset}/${name}`;
    return [tool, ...keysIn(inputSchema, tool)];
  });
}

/** The keys under these belong to a server or a provider. */
const FOREIGN = ['args', 'inputSchema', 'opaque'];

function* fieldsIn(value, path) {
  if (Array.isArray(value)) for (const item of value) yield* fieldsIn(item, `${path}[]`);
  else if (typeof value === 'object' && value !== null) {
    for (const [name, inner] of Object.entries(value)) {
      yield `${path}.${name}`;
      if (!FOREIGN.includes(name)) yield* fieldsIn(inner, `${path}.${name}`);
    }
  }
}

/** The first group makes what the second shows. */
const MAKING = ['chat -q go', 'cron add 1h go --name daily', 'cron run daily', 'mcp test fx'];
const SHOWING = [
  'audit',
  'auth list',
  'auth status',
  'cron list',
  'cron runs',
  'cron status',
  'doctor --offline',
  'gateway status',
  'kanban',
  'mcp call fx echo',
  'mcp catalog',
  'mcp list',
  'mcp review fx',
  'mcp tools fx',
  'memory list',
  'pairing list',
  'scan command sudo',
  'scan file AGENTS.md',
  'sessions list',
  'sessions show latest',
  'token list',
  'tools list',
  'tools search echo',
];

async function jsonFields() {
  const user = await scriptedUser(
    [
      calling('memory', { content: 'A note' }),
      calling('mcp__fx__echo'),
      calling('kanban_create', { title: 'A card' }),
      done,
      done,
    ],
    { mcp_servers: { fx: (await httpServer()).entry }, tools: { enabled: ['kanban'] } },
    { OPENAI_API_KEY: 'never-sent-anywhere' },
  );
  writeTree(user.work, { 'AGENTS.md': 'Be brief.' });
  const fields = async (line) => {
    const { stdout } = await user.run([...line.split(' '), '--json']);
    const isStream = line.startsWith('chat');
    return jsonLines(stdout).flatMap((value) => [...fieldsIn(value, `${line}: ${isStream ? value.type : ''}`)]);
  };
  await user.run(['token', 'create', 'laptop']);
  const found = [];
  for (const line of MAKING) found.push(await fields(line));
  found.push(...(await Promise.all(SHOWING.map(fields))));
  return found.flat();
}

test('the surface is as recorded, or changes together with CHANGELOG.md', { timeout: 180_000 }, async () => {
  const surface = {
    command: commandsAndFlags(),
    config: [...keysIn(JSON.parse(renderConfigSchema()), '')],
    export: await libraryExports(),
    json: await jsonFields(),
    tool: await toolsAndParameters(),
  };
  const lines = Object.entries(surface).flatMap(([kind, found]) => found.map((line) => `${kind} ${line}\n`));
  await expect([...new Set(lines)].sort().join('')).toMatchFileSnapshot('promised.txt');
});
