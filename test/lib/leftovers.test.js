import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, symlinkSync, utimesSync } from 'node:fs';
import { uptime } from 'node:os';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { writeAtomic } from '../../src/lib/files.js';
import { makeScratchFolder, removeDeadScratch, removeLeftovers } from '../../src/lib/leftovers.js';
import { withLock } from '../../src/lib/lock.js';
import { newOwnerName, thisProcess } from '../../src/lib/lock-owner.js';
import { newUser, scratch, writeTree } from '../support/postern.js';

/** After a reboot this machine has another name, as has a container that shares the home. */
const ELSEWHERE = `${process.pid}-0123abcd`;
const dead = () => thisProcess().replace(/^\d+/, spawnSync(process.execPath, ['-v']).pid);

function age(folder, names, seconds = uptime() + 60) {
  const then = Date.now() / 1000 - seconds;
  for (const name of names) utimesSync(join(folder, name), then, then);
}

test('a write removes drafts from before a reboot, also under a reused id, and leaves those being written', async () => {
  const folder = scratch();
  const old = [`.env.${ELSEWHERE}-a.tmp`, `.env.${newOwnerName()}.tmp`];
  const live = [`.env.${ELSEWHERE}-b.tmp`, `.env.${newOwnerName()}.tmp`];
  writeTree(folder, Object.fromEntries([...old, ...live].map((name) => [name, 'KEY=1'])));
  age(folder, old);
  await writeAtomic(join(folder, '.env'), '');
  expect(readdirSync(folder).sort()).toEqual(['.env', ...live].sort());
});

test('any command clears the home of drafts and locks from before a reboot, and of nothing else', async () => {
  const { home, run } = newUser();
  const owner = `${ELSEWHERE}-a`;
  const left = [`auth.json.${owner}.tmp`, `mcp-tokens/docs.json.${owner}.tmp`, `.env.lock/${owner}`];
  const kept = ['notes.tmp', 'yarn.lock', 'mine.lock/file'];
  const all = [...left, ...kept, `config.yaml.lock.${owner}/${owner}`];
  writeTree(home, Object.fromEntries(all.map((name) => [name, 'secret'])));
  age(home, [...all, `config.yaml.lock.${owner}`]);
  expect((await run(['sessions', 'list'])).code).toBe(0);
  expect([...all, '.env.lock'].filter((name) => existsSync(join(home, name)))).toEqual(kept);
});

test('a lock that is held stays', async () => {
  const folder = scratch();
  await withLock(join(folder, 'a'), async () => {
    await removeLeftovers(folder);
    expect(readdirSync(join(folder, 'a.lock'))).toHaveLength(1);
  });
});

test('scratch folders go once their process is surely gone, however old a live one is', async () => {
  const [parent, target] = [scratch(), scratch()];
  const own = basename(await makeScratchFolder(parent));
  const [killed, rebooted, container, link] = [dead(), ELSEWHERE, ELSEWHERE, dead()].map(
    (owner, at) => `postern-${owner}-aaaaa${at}`,
  );
  writeTree(parent, Object.fromEntries([killed, rebooted, container].map((name) => [`${name}/copy.db`, ''])));
  symlinkSync(target, join(parent, link));
  age(parent, [own, rebooted]);
  await removeDeadScratch(parent);
  expect(readdirSync(parent).sort()).toEqual([own, container, link].sort());
});
