import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { openSavedLogin } from '../../src/credentials/tokens.js';
import { stdioServer } from '../fixtures/servers/index.js';
import { hostOf } from '../support/host.js';
import { newUser, scratch, writeTree } from '../support/postern.js';

export const { signal } = new AbortController();

/** A throwaway user, with ways to read the home and to open a host in this process. */
export function newOwner(config, env) {
  const user = newUser(config, env);
  const read = (name) => (existsSync(join(user.home, name)) ? readFileSync(join(user.home, name), 'utf8') : undefined);
  return {
    ...user,
    read,
    saved: () => parse(read('config.yaml') ?? '') ?? {},
    open: () => hostOf(user),
    hasLogin: async (server) => (await openSavedLogin(await hostOf(user), server).readTokens()) !== undefined,
  };
}

/** A team's catalog. `put` writes a manifest from the fields that differ from a minimal one. */
export function newCatalog() {
  const folder = scratch();
  const put = (name, fields) =>
    writeTree(folder, {
      [`${name}/manifest.yaml`]: stringify({ manifest_version: 1, name, description: `About ${name}`, ...fields }),
    });
  return { folder, put, config: { catalog: { folders: [folder] } } };
}

/** A git repository whose server exists only once its bootstrap has run, and the manifest's fields for it. */
export function gitServer(options) {
  const repository = scratch();
  const [script, optionsFile] = stdioServer(options).entry.args;
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
      cwd: repository,
      env: { PATH: process.env.PATH, HOME: repository },
    });
  const commit = (version) => {
    writeTree(repository, { 'source.mjs': `import ${JSON.stringify(script)};`, version });
    git('add', '.');
    git('commit', '-qm', version);
    git('tag', version);
  };
  git('init', '-q');
  commit('v1');
  commit('v2');
  return {
    transport: { type: 'stdio', command: process.execPath, args: ['${INSTALL_DIR}/server.mjs', optionsFile] },
    install: { type: 'git', url: repository, ref: 'v1', bootstrap: ['cp source.mjs server.mjs'] },
  };
}
