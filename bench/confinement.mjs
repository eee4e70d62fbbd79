// What the native sandbox adds to a command and to a file tool. Needs bubblewrap. Usage: node bench/confinement.mjs [ROUNDS]
import { execFileSync } from 'node:child_process';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { importSource, median, scratch } from './support.mjs';

const rounds = Number(process.argv[2] ?? 101);
const FOLDERS = 500;
const { openBackend } = await importSource('sandbox/backends/index.ts');
const { openLocalExecutor } = await importSource('sandbox/local.ts');
const { proxyOpener } = await importSource('net/index.ts');
const { startJob } = await importSource('tools/terminal/job.ts');

const userHome = realpathSync(scratch());
const [project, posternHome] = [join(userHome, 'work'), join(userHome, '.postern')];
for (let index = 0; index < FOLDERS; index++)
  mkdirSync(join(project, `src/${index % 20}/${index}`), { recursive: true });
writeFileSync(join(project, 'AGENTS.md'), 'rules');
const env = { HOME: userHome, PATH: process.env.PATH };
execFileSync('git', ['init', '-q'], { cwd: project, env });

const local = openLocalExecutor();
const knownPaths = { userHome, posternHome, configFile: join(posternHome, 'config.yaml'), project };
const around = { local, env, knownPaths, workspace: project, openProxy: proxyOpener(env) };
const open = (backend) => openBackend({ backend, sandbox: { read: [], network: false } }, around);
const [file, bytes] = [join(project, 'src/a.txt'), Buffer.alloc(8000, 'a')];

/** Each does what its tool asks of a back end. */
const CASES = {
  async command(backend) {
    const job = await startJob(
      { executor: backend },
      { command: 'true', cwd: project, env, pty: false, takesInput: false },
    );
    if ((await job.ended) !== 0) throw new Error('The command failed.');
    await job.stop();
  },
  async write({ files }) {
    await files.facts(await files.resolve(file));
    await files.write(file, bytes);
  },
  async read({ files }) {
    await files.facts(await files.resolve(file));
    await files.read(file, 1 << 20);
  },
};

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const backends = [await open('local')];
try {
  const first = await timed(async () => {
    backends.push(await open('native'));
    await CASES.command(backends[1]);
  });
  console.log(`opening and first command, with ${FOLDERS} folders: ${first.toFixed(0)} ms`);
  for (const [name, work] of Object.entries(CASES)) {
    const rows = [];
    for (let round = 0; round < rounds; round++) {
      rows.push([await timed(() => work(backends[0])), await timed(() => work(backends[1]))]);
    }
    const [plain, confined, added] = [([a]) => a, ([, b]) => b, ([a, b]) => b - a].map((pick) =>
      median(rows.map(pick)).toFixed(2),
    );
    console.log(`${name.padEnd(8)} local ${plain} ms, native ${confined} ms, adds ${added} ms`);
  }
} finally {
  await backends[1]?.close();
  await local.close();
}
