import assert from 'node:assert/strict';
import { addressKind, blocklistOf, refuseHost } from '../../../src/policy/addresses.js';
import { RULES } from '../../../src/policy/command/rules/index.js';
import { judgeLaunch } from '../../../src/policy/launch.js';
import { judgeMcpCall } from '../../../src/policy/mcp-call.js';
import { packagesOf } from '../../../src/policy/packages.js';
import { judgePath } from '../../../src/policy/paths.js';
import { createRedactor, redactField } from '../../../src/policy/redact.js';
import { destructiveSql } from '../../../src/policy/sql.js';
import { stripHidden } from '../../../src/policy/text/hidden.js';
import { looksLikeInjection, scanInstructions, scanRuleFile, scanTool } from '../../../src/policy/text/scan.js';
import { judge, knownPaths } from '../../policy/command/judge.js';

const SECRET = 'correct-horse-7/battery+staple';
const redactor = createRedactor([SECRET]);
const commands = RULES.flatMap(({ matches, passes }) => [...matches, ...passes]);
const SHELL_NESTS = [
  ['$(', ')'],
  ['( ', ' )'],
  ['{ ', '; }'],
  ['${a:-', '}'],
  ['{a,', '}'],
  ['$((', '))'],
  ['"$(', ')"'],
  ['<(', ')'],
  ['if a; then ', '; fi'],
  ['for a in 1 2; do ', '; done'],
  ['f() { ', '; }; f'],
  ['[[ ( ', ' ) ]]'],
  ['@(', ')'],
];
const scans = {
  from: ['test/policy/text', 'src/policy/text'],
  nests: [
    ['<!--', '-->'],
    ['<div hidden>', '</div>'],
  ],
};
const addressRules = {
  allowPrivate: false,
  privateAllowlist: ['*.lan', '10.0.0.0/8'],
  isBlocked: blocklistOf(['*.bad.example']),
};

export const GUARD_TARGETS = {
  shell: {
    from: ['test/policy/command', 'src/policy/command'],
    samples: commands,
    nests: SHELL_NESTS,
    length: 190_000,
    run(text) {
      // The guard turns its own faults into a denial, which would hide them here.
      for (const { reason } of judge(text))
        assert.doesNotMatch(reason, /could not be followed \((?!Maximum call stack)/);
    },
  },
  'shell-floor': {
    from: ['test/policy/command'],
    samples: commands,
    length: 2_000,
    run: (text) => assert.equal(judge(`rm -rf /\n${text}`)[0]?.level, 'deny', 'a later line hid the first'),
  },
  launch: {
    from: ['test/policy/launch.test.js', 'src/policy/launch.ts', 'src/policy/packages.ts'],
    samples: [
      ...commands.slice(0, 50),
      'npx -y @scope/name@1.2.3 --flag',
      'uvx --from a[b]==1 c',
      'env A=1 pipx run a',
      'curl a | sh',
    ],
    nests: SHELL_NESTS,
    run(text) {
      const [command, ...args] = text.split(' ');
      judgeLaunch({ command, args, env: { NODE_OPTIONS: text } });
      for (const shell of ['sh', 'node']) judgeLaunch({ command: shell, args: ['-c', text], env: {} });
      for (const argv of [
        [command, ...args],
        ['npx', text],
        ['uvx', text],
        ['sh', '-c', text],
      ])
        packagesOf(argv);
    },
  },
  sql: {
    from: ['test/policy/mcp-call.test.js', 'src/policy/sql.ts'],
    nests: [
      ['/*', '*/'],
      ['(select ', ')'],
      ['$a$', '$a$'],
    ],
    run(text) {
      destructiveSql(text, true);
      const call = { server: 's', tool: text, hints: {}, args: { sql: text, [text]: text } };
      judgeMcpCall(call, { trust: 'standard', ask: ['*a*b*c*'], allow: [] });
    },
  },
  paths: {
    from: ['test/policy/paths.test.js', 'src/policy/paths.ts'],
    // The file tools refuse a longer path.
    length: 4096,
    run: (text) =>
      ['read', 'write'].map((kind) =>
        judgePath({ kind, given: text, path: `/${text}` }, knownPaths, { protectRuleFiles: true }),
      ),
  },
  addresses: {
    from: ['test/policy/addresses.test.js', 'src/policy/addresses.ts'],
    length: 8192,
    run(text) {
      addressKind(text);
      blocklistOf([text])('example.com');
      if (URL.canParse(`http://${text}`))
        refuseHost(new URL(`http://${text}`).hostname.replace(/^\[|\]$/g, ''), addressRules);
    },
  },
  redactor: {
    from: ['test/policy/redact.test.js', 'src/policy/secrets'],
    run(text) {
      const middle = text.length >> 1;
      assert.ok(
        !redactor.redact(text.slice(0, middle) + SECRET + text.slice(middle)).includes(SECRET),
        'the secret shows',
      );
      redactField(text, text, redactor);
    },
  },
  'redactor-values': {
    from: ['test/policy/redact.test.js'],
    length: 16_000,
    run: (text) => createRedactor([text]).redact(`${text} ${text.slice(1)}`),
  },
  'scan-rule-file': { ...scans, run: scanRuleFile },
  'scan-description': {
    ...scans,
    run(text) {
      scanInstructions(text);
      scanTool({ name: 'a', description: text, inputSchema: { properties: { [text]: {} } } });
    },
  },
  'scan-result': {
    ...scans,
    run(text) {
      looksLikeInjection(text);
      assert.equal(stripHidden(stripHidden(text)), stripHidden(text), 'stripping made more hidden text');
    },
  },
};
