import { expect, test } from 'vitest';
import { project } from './harness.js';

const onBackend = ({ toolset }) => ['terminal', 'file', 'code_execution'].includes(toolset);

test('the tools on the back end cost a model request under 4.3 KB', async () => {
  const { builtins } = project();
  const specs = builtins
    .tools()
    .filter(onBackend)
    .map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  expect(specs.map(({ name }) => name)).toEqual([
    'terminal',
    'process',
    'read_file',
    'write_file',
    'patch',
    'search_files',
    'execute_code',
  ]);
  expect(JSON.stringify(specs).length).toBeLessThan(4300);
  expect(await builtins.open('constructor', {})).toBeUndefined();
});

test('another back end never falls back to this machine', async () => {
  const { builtins, plan } = project({}, { config: { terminal: { backend: 'daytona' } } });
  for (const { name } of builtins.tools().filter(onBackend)) {
    await expect(
      plan(name, { command: 'true', action: 'list', path: 'a', content: '', pattern: 'a', code: '1' }),
    ).rejects.toThrow(/terminal\.backend is "daytona"/);
  }
});
