import { expect, onTestFinished, test } from 'vitest';
import { createSecretCommands } from '../../src/credentials/command.js';
import { createRedactor } from '../../src/policy/redact.js';
import { openLocalExecutor } from '../../src/sandbox/local.js';
import { scratch } from '../support/postern.js';

function setUp() {
  const executor = openLocalExecutor();
  onTestFinished(() => executor.close());
  const redactor = createRedactor([]);
  const run = createSecretCommands({ executor, env: { VAULT_TOKEN: 'unlocks' }, cwd: scratch(), redactor });
  return { redactor, node: (script, ...args) => run([process.execPath, '-e', script, ...args]) };
}

test("a store gets its words as they are and the owner's variables, and its answer is masked", async () => {
  const { node, redactor } = setUp();
  const secret = await node('console.log(process.env.VAULT_TOKEN + process.argv[1])', '$(echo hi); *');
  expect(secret).toBe('unlocks$(echo hi); *');
  expect(redactor.redact(secret)).not.toContain('unlocks');
});

test('those who ask at once share a run, and a later one runs again', async () => {
  const { node } = setUp();
  const [first, second] = await Promise.all([node('console.log(process.pid)'), node('console.log(process.pid)')]);
  expect(second).toBe(first);
  expect(await node('console.log(process.pid)')).not.toBe(first);
});

test.each([
  [
    'console.log("half-a-secret"); console.error("locked half-a-secret"); process.exit(3)',
    'code 3 (locked [REDACTED])',
  ],
  ['', 'printed nothing'],
  ['console.log("x".repeat(70000))', 'more than 64 KiB'],
])('a store that runs %j fails plainly', async (script, message) => {
  await expect(setUp().node(`${script};`)).rejects.toThrow(message);
});
