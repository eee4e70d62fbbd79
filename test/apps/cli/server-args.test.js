import { expect, test } from 'vitest';
import { bindServerArgs } from '../../../src/apps/cli/commands/servers/server-args.js';
import { declareProgram } from '../../../src/apps/cli/program.js';

function parsed(line) {
  const program = declareProgram(async () => {});
  const child = (parent, name) => parent.commands.find((command) => command.name() === name);
  const add = child(child(program, 'mcp'), 'add');
  program.parse(bindServerArgs(['mcp', 'add', ...line.split(' ')], add), { from: 'user' });
  const { connect: _connect, ...flags } = add.opts();
  return { ...flags, operands: add.args };
}

test.each([
  ['x --command npx --args -y pkg --env K=V', { command: 'npx', args: ['-y', 'pkg'], env: ['K=V'] }],
  ['x --args -V -h --version --port=1 a=b --yes', { args: ['-V', '-h', '--version', '--port=1', 'a=b'], yes: true }],
  ['x -y --args=-y pkg --env=A=1 --env B=2 C=3', { yes: true, args: ['-y', 'pkg'], env: ['A=1', 'B=2', 'C=3'] }],
  ['x npx -y pkg --env K=V', { command: 'npx', args: ['-y', 'pkg'], env: ['K=V'] }],
  ['-e A=1 B=2 x -- npx', { env: ['A=1', 'B=2'], operands: ['x', 'npx'] }],
  ['--transport sse -H A:b x http://h/?a=b', { transport: 'sse', header: ['A:b'], operands: ['x', 'http://h/?a=b'] }],
  ['x --args a -- --env b', { args: ['a'], operands: ['x', '--env', 'b'] }],
  [
    'x --yes -- npx -y pkg --args --config c',
    { yes: true, operands: ['x', 'npx', '-y', 'pkg', '--args', '--config', 'c'] },
  ],
])('mcp add %s', (line, wanted) => {
  expect(parsed(line)).toEqual({ operands: ['x'], ...wanted });
});
