import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { parseSettings } from '../../src/config/parse.js';
import { proxyOpener } from '../../src/net/index.js';
import { openBackend } from '../../src/sandbox/backends/index.js';
import { runProgram } from '../../src/sandbox/run.js';
import { scratch, writeTree } from '../support/postern.js';
import { PATH, testPlace } from './processes.js';

export const PLANTED = 'planted-key-5f1c';

/** A throwaway home with planted keys and a project in it, as a back end is given it. */
export function machine(env = {}) {
  const userHome = scratch();
  const [workspace, posternHome] = [join(userHome, 'work'), join(userHome, '.postern')];
  mkdirSync(workspace);
  writeTree(userHome, { '.ssh/id_ed25519': PLANTED, '.postern/.env': `KEY=${PLANTED}`, 'diary.txt': PLANTED });
  return {
    local: testPlace(),
    env: { PATH, HOME: userHome, ...env },
    knownPaths: { userHome, posternHome, configFile: join(posternHome, 'config.yaml'), project: workspace },
    workspace,
    signal: new AbortController().signal,
    openProxy: proxyOpener({}),
  };
}

/** The back end of a `terminal:` section, closed with the test. `sh` runs a script in its working folder. */
export async function open(terminal, around = machine()) {
  const { settings } = parseSettings(JSON.stringify({ terminal }), 'config.yaml');
  const backend = await openBackend(settings.terminal, around);
  onTestFinished(() => backend.close());
  const cwd = backend.folders?.work ?? around.workspace;
  const request = (script, env = {}) => ({
    command: 'sh',
    args: ['-c', script],
    env: backend.folders ? env : { ...around.env, ...env },
    cwd,
  });
  const sh = (script, options = {}) =>
    runProgram(backend, request(script, options.env), { timeoutMs: 30_000, ...options });
  return { backend, around, cwd, request, sh };
}

/** The argument lists of all processes on this machine, which is where every back end under test runs. */
export function commandLines() {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      return /^\d+$/.test(pid) ? [readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').trim()] : [];
    } catch {
      return [];
    }
  });
}

/** A `sleep` that can be told from all others, and that ends by itself should a test fail. */
export function sleeper() {
  const command = `sleep 100.${randomInt(1e8, 1e9)}`;
  return { command, count: () => commandLines().filter((line) => line === command).length };
}

/** An HTTP server of the test's own, on loopback or on a socket file. */
export async function listener(path, answer = (_request, response) => response.end('reached')) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.url);
    answer(request, response);
  });
  await once(server.listen(path ? { path } : { host: '127.0.0.1', port: 0 }), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  return { server, seen, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}/` };
}
