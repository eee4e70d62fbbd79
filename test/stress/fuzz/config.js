import assert from 'node:assert/strict';
import { parseManifest } from '../../../src/catalog/manifest.js';
import { parseEnvFile, quoteEnvValue } from '../../../src/config/dotenv.js';
import { TextDraft } from '../../../src/config/draft.js';
import { expandKnown } from '../../../src/config/expand.js';
import { serverIdentity } from '../../../src/config/identity.js';
import { parseSettings } from '../../../src/config/parse.js';
import { replaceSecrets } from '../../../src/config/secrets.js';
import { escapeTemplate, splitWords } from '../../../src/config/template.js';
import { parseDocument } from '../../../src/import/document.js';
import { translateEntry } from '../../../src/import/entry.js';
import { parseJson } from '../../../src/lib/json.js';
import { proxyFor } from '../../../src/net/proxy.js';

const scope = { env: { A: 'b' }, userHome: '/home/user', workspace: '/home/user/project' };
const CONFIG = `# mine
model: {provider: openai, default: "a"}
mcp_servers:
  a: &a
    command: npx # why
    args: [-y, 'b', 007]
    env: {KEY: "\${A:-b}"}
  b:
    <<: *a
    tools:
      include:
        - c
approvals:
  deny: |
    rm *
`;
const ENTRY = {
  command: 'npx',
  args: ['-y', 'a', '--token=${input:a}'],
  env: { A: '{env:B}' },
  timeout: 5,
  url: 'https://a:b@c.example/?key=d',
  headers: { a: '$B' },
};
const ENTRY_KEYS =
  'command args env url type headers timeout cwd disabled oauth tools includeTools environment httpUrl auth';
const yaml = {
  from: ['test/config', 'src/config/keys'],
  samples: [CONFIG],
  nests: [
    ['[', ']'],
    ['{a: ', '}'],
    ['- ', ''],
    ['? ', ''],
  ],
};

export const CONFIG_TARGETS = {
  config: {
    ...yaml,
    length: 60_000,
    run: (text) =>
      parseSettings(text, 'config.yaml').settings.servers.map(({ endpoint }) => serverIdentity(endpoint, scope)),
  },
  'config-edit': {
    ...yaml,
    length: 12_000,
    run(text) {
      const draft = new TextDraft(text, 'config.yaml');
      draft.set(['mcp_servers', 'new'], { command: 'a', args: [text] });
      const { endpoint } =
        parseSettings(draft.text, 'config.yaml').settings.servers.find(({ name }) => name === 'new') ?? {};
      assert.deepEqual(endpoint?.args ?? [text], [text], 'a value changed on its way through the file');
    },
  },
  dotenv: {
    from: ['test/config', 'src/config/dotenv.ts'],
    samples: ['export A="b\\n${C}" # d\r\nE=\'f\ng\'\n\n# h\nI = j k\nL=${A:-m}${A}'],
    run(text) {
      parseEnvFile(text, scope.env);
      if (!text.includes('\0'))
        assert.equal(parseEnvFile(`A=${quoteEnvValue(text)}\n`).values.A, text, 'a value changed');
    },
  },
  references: {
    from: ['test/config/expand.test.js', 'src/config/template.ts'],
    nests: [
      ['${B:-', '}'],
      ['${cmd:', '}'],
    ],
    run(text) {
      if (!text.startsWith('~'))
        assert.equal(expandKnown(escapeTemplate(text), scope), text, 'escaped text was expanded');
      expandKnown(text, scope);
      splitWords(text);
    },
  },
  'config-secrets': {
    from: ['test/config/secrets.test.js', 'src/config/secrets.ts'],
    run: (text) =>
      replaceSecrets(
        { url: text, args: text.split(' '), env: { A: text, [text]: 'a' }, headers: { Authorization: text } },
        () => 'a',
      ),
  },
  proxies: {
    from: ['test/net/fetch.test.js', 'src/net/proxy.ts'],
    run(text) {
      proxyFor(new URL('https://a.example'), { HTTPS_PROXY: 'http://b.example', NO_PROXY: text });
      proxyFor(new URL('https://a.example'), { HTTPS_PROXY: text });
    },
  },
  manifest: {
    ...yaml,
    from: ['catalog'],
    samples: [],
    length: 60_000,
    run: (text) => parseManifest(text, 'manifest.yaml'),
  },
  'import-file': {
    ...yaml,
    from: ['test/import/import.test.js'],
    samples: [
      CONFIG,
      `// a\n${JSON.stringify({ mcpServers: { a: ENTRY } }, null, 1)}`,
      '[mcp_servers.a]\ncommand = "b"\nargs = ["c"]\nenv = { D = 1 }',
    ],
    length: 60_000,
    run: (text) => parseDocument(text, 'file'),
  },
  'import-entry': {
    from: ['test/import/import.test.js', 'src/import/entry.ts'],
    samples: [JSON.stringify(ENTRY)],
    keys: ENTRY_KEYS,
    run(text) {
      const { data } = parseDocument(text, 'file');
      for (const client of ['vscode', 'opencode', 'gemini', 'codex'])
        translateEntry(data, { client, inputs: [parseJson(text)] });
    },
  },
};
