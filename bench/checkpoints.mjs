// What checkpoints cost a turn, in time and on disk. Usage: node bench/checkpoints.mjs [FILES...]
import { appendFileSync, mkdirSync, readdirSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { importSource, median, scratch } from './support.mjs';

const { openCheckpoints } = await importSource('checkpoints/index.ts');
const counts = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [20_000, 200_000];
const undo = { enabled: true, maxFileBytes: 20 * 2 ** 20, maxTotalBytes: 2048 * 2 ** 20, keepDays: 14 };
const ROUNDS = 7;

const bytesIn = (folder) =>
  readdirSync(folder, { recursive: true }).reduce((sum, name) => sum + statSync(join(folder, name)).blocks * 512, 0);

for (const count of counts) {
  const [project, root] = [scratch(), scratch()];
  const file = (number) =>
    join(project, `part-${Math.floor(number / 400)}`, `folder-${Math.floor(number / 20)}`, `${number}.js`);
  for (let number = 0; number < count; number++) {
    if (number % 20 === 0) mkdirSync(join(file(number), '..'), { recursive: true });
    writeFileSync(file(number), `export const value = ${number};\n`.repeat(60));
  }
  await setTimeout(100);
  const open = () =>
    openCheckpoints({
      home: { root },
      workspace: project,
      knownPaths: { project, posternHome: root },
      settings: () => ({ undo, terminal: { backend: 'local' }, servers: [] }),
      redact: (text) => text,
    });
  const running = open();
  const turn = async (work, { checkpoints = running, toolset = 'terminal', actions = [], calls = 1 } = {}) => {
    const notify = ({ level, text }) => level === 'warning' && console.error(text);
    const describe = async () => ({ title: 'bench', position: 1 });
    const end = checkpoints.begin('turn', { conversationId: 'c', describe, notify });
    const context = { turn: { id: 'turn' }, signal: new AbortController().signal };
    for (let call = 0; call < calls; call++)
      await checkpoints.around({ tool: { toolset }, args: {}, actions }, context, async () => work());
    await end();
  };
  const rows = {};
  const measure = async (name, work, rounds = ROUNDS) => {
    const [disk, wall, cpu] = [bytesIn(root), [], []];
    for (let round = 0; round < rounds; round++) {
      const [began, used] = [performance.now(), process.cpuUsage()];
      await work();
      const { user, system } = process.cpuUsage(used);
      wall.push(performance.now() - began);
      cpu.push((user + system) / 1000);
    }
    const grown = Math.round((bytesIn(root) - disk) / rounds / 1024);
    rows[name] = { 'wall ms': Math.round(median(wall)), 'CPU ms': Math.round(median(cpu)), 'disk KB': grown };
  };
  const nothing = () => {};
  const edit = () => appendFileSync(file(0), '// more\n');

  await measure('the first checkpoint', () => turn(nothing), 1);
  await measure('a turn that only reads', () => turn(nothing, { toolset: 'file' }));
  await measure('a file tool edits a file', () =>
    turn(edit, { toolset: 'file', actions: [{ kind: 'write', path: file(0) }] }),
  );
  await measure('a command changes nothing', () => turn(nothing));
  await measure('a command edits a file', () => turn(edit));
  await measure('50 commands in a turn', () => turn(edit, { calls: 50 }));
  await measure('one command, with nothing in memory', () => turn(edit, { checkpoints: open() }));
  writeFileSync(join(project, 'huge.bin'), '');
  truncateSync(join(project, 'huge.bin'), 5 * 2 ** 30);
  await measure('one command, beside a file of 5 GB', () => turn(edit));
  const opened = await running.project();
  await measure('an undo', async () => (await opened.plan([await opened.next('undo')], 'undo')).apply());
  console.log(`${count} files`);
  console.table(rows);
}
