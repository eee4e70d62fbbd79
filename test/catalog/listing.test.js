import { expect, test } from 'vitest';
import { entryFromListing } from '../../src/catalog/listing.js';

const named = (name, value) => ({ type: 'named', name, value });
const positional = (...values) => values.map((value) => ({ type: 'positional', value }));

function entryOf(registryType, runtimeArguments) {
  const identifier = registryType === 'oci' ? 'ghcr.io/o/tool:1.2.3' : 'tool';
  const found = { registryType, identifier, version: '1.2.3', runtimeArguments, packageArguments: positional('serve') };
  return entryFromListing({ server: { name: 'com.example/tool', packages: [found] } });
}

test.each([
  ['uvx --python 3.12 tool==1.2.3', 'pypi', [named('--python', '3.12')]],
  ['uvx tool[mcp]==1.2.3', 'pypi', [named('--from', 'tool[mcp]==1.0.0')]],
  ['uvx --from tool[mcp]==1.2.3 tool-mcp', 'pypi', positional('--from', 'tool[mcp]', 'tool-mcp')],
  ['npx -y tool@1.2.3', 'npm', positional('-y', 'tool@latest')],
  ['npx -y --package tool@1.2.3 tool-mcp', 'npm', [named('--package', 'tool'), ...positional('tool-mcp')]],
  [
    'docker run -i --rm -p 80:80 ghcr.io/o/tool:1.2.3',
    'oci',
    [...positional('run'), named('-i', 'true'), named('--rm', 'true'), named('-p', '80:80')],
  ],
])("a listing's arguments for the runner lead to: %s", (line, type, runtimeArguments) => {
  const { command, args } = entryOf(type, runtimeArguments).manifest.endpoint;
  expect([command, ...args].join(' ')).toBe(`${line} serve`);
});

test('a listing that takes its program from elsewhere is not installable', () => {
  expect(entryOf('pypi', [named('--from', 'git+https://example.com/tool')]).problem.code).toBe('not_installable');
});
