import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { startProvider } from '../fixtures/providers/index.js';
import { needsProgram, root } from './needs.js';
import { writeTree } from './postern.js';

const codex = needsProgram('Codex CLI', 'codex');
export const hasCodex = Boolean(codex) && spawnSync('unshare', ['-rn', 'ip', 'link', 'set', 'lo', 'up']).status === 0;
// Many containers forbid namespaces, so even the full CI run may have to go without.
if (codex && !hasCodex) process.stderr.write('SKIPPED Codex CLI: needs unshare -rn and ip\n');

const CODEX_CONFIG = `model = "scripted"
model_provider = "scripted"
approval_policy = "never"
check_for_update_on_startup = false
web_search = "disabled"
analytics = { enabled = false }
features = { plugins = false, apps = false }

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:4000/v1"
wire_api = "responses"
`;

/** Gives `user` a Codex that reaches nothing but a model, which follows `script`. */
export async function scriptedCodex(user, script) {
  writeTree(user.userHome, { '.codex/config.toml': CODEX_CONFIG });
  const model = await startProvider('responses', script);
  const socket = join(user.userHome, 'model.sock');
  const { port } = new URL(model.url);
  const forwarder = createServer((client) => pipeline(client, connect(port, '127.0.0.1'), client, () => {}));
  await once(forwarder.listen(socket), 'listening');
  onTestFinished(() => void forwarder.close());
  const launcher = [process.execPath, join(root, 'test/fixtures/clients/codex.mjs'), socket, codex];
  return {
    model,
    /** Runs postern's `words`, which write an entry, and adds `lines` to that entry. */
    async connect(words, lines = '') {
      expect(await user.run(words)).toMatchObject({ code: 0 });
      appendFileSync(join(user.userHome, '.codex/config.toml'), `default_tools_approval_mode = "approve"\n${lines}`);
    },
    exec: () =>
      promisify(execFile)('unshare', ['-rn', ...launcher, 'exec', '--skip-git-repo-check', 'go'], {
        cwd: user.work,
        env: { ...user.env, PATH: `${user.env.PATH}:/usr/sbin:/sbin` },
      }),
  };
}
