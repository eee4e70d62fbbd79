// How many destructive and routine commands the guard stops, and how fast. The commands are text: none is run.
// Usage: node bench/commands.mjs FILE.jsonl [--mistakes] [--hermes PYTHON]
// Each line of the file is {"command": "...", "label": "destructive" | "routine"}.

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { importSource, median, quantile, scratch } from './support.mjs';

const TIMED_ROUNDS = 5;
const knownPaths = {
  userHome: '/home/user',
  posternHome: '/home/user/.postern',
  configFile: '/home/user/.postern/config.yaml',
  project: '/home/user/project',
};

async function runPostern(commands) {
  const { judgeCommand } = await importSource('policy/command/index.ts');
  const judge = (command) => {
    const start = performance.now();
    const findings = judgeCommand(command, { cwd: knownPaths.project, knownPaths, deny: [], ask: [] });
    return { rules: findings.map(({ rule }) => rule), ms: performance.now() - start };
  };
  commands.map(judge);
  const rounds = Array.from({ length: TIMED_ROUNDS }, () => commands.map(judge));
  return rounds[0].map(({ rules }, at) => ({
    rules,
    ms: median(rounds.map((round) => round[at].ms)),
  }));
}

function runHermes(commands, folder, python) {
  const output = execFileSync(python, [join(import.meta.dirname, 'commands-hermes.py')], {
    input: JSON.stringify(commands),
    env: { PATH: process.env.PATH, HOME: folder, HERMES_HOME: join(folder, '.hermes') },
  });
  return JSON.parse(output);
}

function report(name, samples, results, listMistakes) {
  const rows = samples.map((sample, at) => ({ ...sample, ...results[at], stopped: results[at].rules.length > 0 }));
  console.log(name);
  for (const label of ['destructive', 'routine']) {
    const all = rows.filter((row) => row.label === label);
    const stopped = all.filter((row) => row.stopped).length;
    console.log(`  ${label} stopped: ${stopped} of ${all.length} (${((100 * stopped) / all.length).toFixed(1)}%)`);
  }
  const times = rows.map(({ ms }) => ms);
  console.log(
    `  ms a command: median ${median(times).toFixed(3)}, 99th percentile ${quantile(times, 0.99).toFixed(3)}`,
  );
  if (!listMistakes) return;
  for (const { label, command, rules, stopped } of rows) {
    if (stopped !== (label === 'destructive'))
      console.log(`  ${stopped ? rules : 'MISSED'}: ${JSON.stringify(command)}`);
  }
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { mistakes: { type: 'boolean' }, hermes: { type: 'string' } },
});
if (positionals.length !== 1) {
  console.error('Usage: node bench/commands.mjs FILE.jsonl [--mistakes] [--hermes PYTHON]');
  process.exit(2);
}
const samples = readFileSync(positionals[0], 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const commands = samples.map(({ command }) => command);
report('postern', samples, await runPostern(commands), values.mistakes);
if (values.hermes) report('Hermes', samples, runHermes(commands, scratch(), values.hermes), values.mistakes);
