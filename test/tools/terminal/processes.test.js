// Edits by real processes: two at once, and one that is killed in the middle of a patch.
import { existsSync, linkSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { calling, done, scriptedUser } from '../../support/chat.js';
import { scratch, writeTree } from '../../support/postern.js';

const CONFIG = { security: { tirith_enabled: false }, approvals: { mode: 'off' } };

test('two processes patch one file at once, and every edit is on disk', async () => {
  const code = (who) => `for (let n = 0; n < 40; n++) await patch('a', '<${who}' + n + '>', '[${who}' + n + ']');`;
  const user = await scriptedUser((request) => {
    const who = JSON.stringify(request).includes('as-left') ? 'left' : 'right';
    return request.results.length > 0 ? done : calling('execute_code', { language: 'javascript', code: code(who) });
  }, CONFIG);
  const text = Array.from({ length: 40 }, (_, n) => `<left${n}>\n<right${n}>\n`).join('');
  writeTree(user.work, { a: text });
  await Promise.all(['as-left', 'as-right'].map((query) => user.run(['chat', '-q', query])));
  expect(readFileSync(join(user.work, 'a'), 'utf8')).toBe(text.replaceAll('<', '[').replaceAll('>', ']'));
}, 120_000);

/** Has postern kill itself as it is about to open or replace the file `b`. */
const KILLER = `
import promises from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
const { rename, open } = promises;
const die = () => process.kill(process.pid, 'SIGKILL');
promises.rename = (from, to) => (/[\\\\/]b$/.test(to) ? die() : rename(from, to));
promises.open = async (path, flags, ...rest) => {
  const file = await open(path, flags, ...rest);
  if (/[\\\\/]b$/.test(path) && flags & 1) await file.write('NE').then(die);
  return file;
};
syncBuiltinESMExports();
`;

test.each([
  ['is taken back', {}, { a: 'old\n', b: 'old\n' }],
  ['is taken back, with a hard link half written', { isLinked: true }, { a: 'old\n', b: 'old\n', link: 'old\n' }],
  ['is taken back around a later change', { later: 'b' }, { a: 'old\n', b: 'theirs\n' }],
  ['is finished under a later change', { later: 'a' }, { a: 'theirs\n', b: 'NEW\n', new: null }],
])(
  'a patch that is cut off by a kill %s at the next start',
  async (_how, { isLinked, later }, expected) => {
    const update = (name) => `*** Update File: ${name}\n-old\n+NEW\n`;
    const patch = `${update('a')}*** Add File: new/c\n+c\n${update('b')}`;
    const user = await scriptedUser(
      (request) => (JSON.stringify(request).includes('only-talk') ? done : calling('patch', { patch })),
      CONFIG,
    );
    const at = (name) => join(user.work, name);
    writeTree(user.work, { a: 'old\n', b: 'old\n' });
    if (isLinked) linkSync(at('b'), at('link'));
    const killer = join(scratch(), 'killer.mjs');
    writeFileSync(killer, KILLER);
    await user.run(['chat', '-q', 'go'], { env: { NODE_OPTIONS: `--import=${pathToFileURL(killer)}` } });
    expect([readFileSync(at('a'), 'utf8'), readFileSync(at('b'), 'utf8')]).toEqual([
      'NEW\n',
      isLinked ? 'NEd\n' : 'old\n',
    ]);

    if (later) writeFileSync(at(later), 'theirs\n');
    const { stderr } = await user.run(['chat', '-q', 'only-talk']);
    expect(stderr).toMatch(/was cut off/);
    const found = readdirSync(user.work).map((name) => [name, name === 'new' ? null : readFileSync(at(name), 'utf8')]);
    expect(Object.fromEntries(found)).toEqual(expected);
    expect(existsSync(join(user.home, 'edits', 'local'))).toBe(false);
  },
  60_000,
);
