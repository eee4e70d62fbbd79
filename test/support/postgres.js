import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { available, findProgram } from './needs.js';

export const STORE_KEY = 'a-key-for-tests-only-0123456789abcdef';
const PASSWORD = 'pg-test-Passw0rd';
const NOBODY = 65534;

/** Debian keeps the server's programs off PATH. */
export function postgresProgram(name) {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => b - a) : [];
  const initdb = findProgram('initdb') ?? versions.map((v) => join(debian, v, 'bin/initdb')).find(existsSync);
  return initdb && join(dirname(realpathSync(initdb)), name);
}

export const needsPostgres = (suite) => available(suite, 'PostgreSQL', postgresProgram('postgres'));

/** Runs one statement on postern's tables, as anyone with access to the database could. */
export async function query(url, text, values) {
  const client = new pg.Client({ connectionString: url, options: '-c search_path=postern' });
  await client.on('error', () => {}).connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/**
 * A real server on loopback, until `close`. `url` is the superuser's; `newDatabase` gives the URL of an empty database
 * that an ordinary user owns. `stop('crash')` ends it without a checkpoint. Only a `durable` one waits for the disk.
 */
export async function startPostgres({ durable = false, settings = [] } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'postern-pg-'));
  // PostgreSQL refuses to run as root.
  const as = { cwd: folder, ...(process.getuid() === 0 && { uid: NOBODY, gid: NOBODY }) };
  writeFileSync(join(folder, 'password'), PASSWORD);
  if (as.uid) chownSync(folder, NOBODY, NOBODY);
  const flags = '-D data -U admin -A scram-sha-256 --pwfile password -E UTF8 --locale C.UTF-8 --no-sync';
  execFileSync(postgresProgram('initdb'), flags.split(' '), { ...as, stdio: 'pipe' });
  const port = await freePort();
  const urlOf = (user, database) => `postgres://${user}:${PASSWORD}@127.0.0.1:${port}/${database}`;
  const url = urlOf('admin', 'postgres');
  const all = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', 'max_connections=400'];
  all.push(`fsync=${durable}`, ...settings);

  let [server, log, databases] = [undefined, '', 0];
  const start = async () => {
    const args = ['-D', 'data', ...all.flatMap((setting) => ['-c', setting])];
    server = spawn(postgresProgram('postgres'), args, { ...as, stdio: ['ignore', 'ignore', 'pipe'] });
    server.stderr.on('data', (text) => {
      log = (log + text).slice(-100_000);
    });
    while (!(await query(url, 'SELECT 1').catch(() => false))) {
      if (server.exitCode !== null) throw new Error(`PostgreSQL did not start: ${log}`);
      await sleep(50);
    }
  };
  const stop = async (how = 'fast') => {
    if (server.exitCode === null && server.kill(how === 'crash' ? 'SIGQUIT' : 'SIGINT')) await once(server, 'exit');
  };
  await start();
  await query(url, `CREATE ROLE team LOGIN PASSWORD '${PASSWORD}'`);
  return {
    url,
    port,
    start,
    stop,
    log: () => log,
    async newDatabase(options = '') {
      const name = `test${++databases}`;
      await query(url, `CREATE DATABASE ${name} OWNER team ${options}`);
      return urlOf('team', name);
    },
    async close() {
      await stop('crash');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

async function freePort() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await new Promise((resolve) => listener.close(resolve));
  return port;
}
