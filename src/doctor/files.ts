import { constants } from 'node:fs';
import { access, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../lib/home.js';
import { shellWord } from '../lib/quoting.js';
import { about, type Check } from './check.js';

const OTHERS_MAY_USE = 0o077;
const OTHERS_MAY_WRITE = 0o022;

export async function checkFileRights(home: Home): Promise<Check[]> {
  const all = about('files', home.root);
  if (process.platform === 'win32') return [all.ok('rights are not checked on Windows')];
  const tokens = (await readdir(home.tokens).catch(() => [])).map((name) => join(home.tokens, name));
  const secret = [home.root, home.envFile, home.authFile, home.storeFile, home.tokens, ...tokens, home.logs];
  const findings = await Promise.all([
    ...secret.map((path) => checkRights(path, OTHERS_MAY_USE)),
    checkRights(home.configFile, OTHERS_MAY_WRITE),
  ]);
  return findings.flat().length > 0 ? findings.flat() : [all.ok('keys, logins and records are private')];
}

async function checkRights(path: string, forbidden: number): Promise<Check | []> {
  const facts = await stat(path).catch(() => undefined);
  if (!facts) return [];
  const verdicts = about('files', path);
  const chmod = `Run: chmod ${facts.isDirectory() ? 700 : 600} ${shellWord(path)}`;
  const mode = `mode ${(facts.mode & 0o777).toString(8)}`;
  if (facts.mode & forbidden & OTHERS_MAY_WRITE) return verdicts.error(`other users can change it (${mode})`, chmod);
  if (facts.mode & forbidden) {
    return verdicts[facts.isDirectory() ? 'warning' : 'error'](`other users can read it (${mode})`, chmod);
  }
  const isMine = facts.uid === process.getuid?.();
  return access(path, constants.R_OK | constants.W_OK).then(
    () => [],
    () =>
      verdicts.warning(
        'postern cannot both read and write it',
        isMine ? chmod : `Run: sudo chown "$USER" ${shellWord(path)}`,
      ),
  );
}
