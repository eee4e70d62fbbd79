import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { needsProgram } from '../support/needs.js';
import { machine, open } from './backends.js';

export const canRun =
  process.platform === 'linux' && ['bwrap', 'perl', 'curl', 'git'].every((name) => needsProgram('bubblewrap', name));

/** A conversation's sandbox. `blocks` fills with what it reports, and `start` waits for a command's first output. */
export async function conversation(around = machine(), sandbox = {}) {
  const blocks = [];
  const opened = await open({ backend: 'native', sandbox }, { ...around, onBlock: (block) => blocks.push(block) });
  const start = async (script) => {
    const child = await opened.backend.spawn(opened.request(script));
    const next = async () => String(await once(child.stdout, 'data')).trim();
    const tell = (line) => child.stdin.write(`${line}\n`) && next();
    return { child, first: await next(), tell };
  };
  const out = async (script) => (await opened.sh(`exec 2>&1; ${script}`)).stdout;
  /** A command that stays, and runs each line that it is told. */
  const resident = () => start('echo up; while read -r line; do echo "[$(eval "$line" 2>&1)]"; done');
  return { ...opened, blocks, start, out, resident };
}

/** The user's own git, outside the sandbox. */
export function git({ env, workspace }, ...args) {
  return execFileSync('git', args, { cwd: workspace, env, encoding: 'utf8', stdio: 'pipe' }).trim();
}

/** A Node server that prints its port. */
export const serve = (port = 0, host = '127.0.0.1') =>
  `exec ${process.execPath} -e "const s = http.createServer((q, r) => r.end('served')).listen(${port}, '${host}', () => console.log(String(s.address().port)))"`;
