import { createInterface } from 'node:readline';
import { loadConfig } from '../../../../config/load.js';
import { PosternError } from '../../../../lib/errors.js';
import { findHome } from '../../../../lib/home.js';
import { parseJson } from '../../../../lib/json.js';
import { isFolder } from '../../../../lib/paths.js';
import { visible } from '../../../../lib/text.js';
import { type CommandFacts, judgeCommand } from '../../../../policy/command/index.js';
import { type Finding, type Verdict, verdictOf } from '../../../../types/findings.js';
import { findKnownPaths } from '../../../../types/known-paths.js';
import type { Invocation } from '../../command.js';

export interface CommandFlags {
  readonly batch?: boolean;
  readonly json?: boolean;
}

const MEANINGS: Readonly<Record<Verdict, string>> = {
  allow: 'no rule stops it',
  ask: 'it needs a yes',
  deny: 'it never runs, in any mode',
};

/** Explains what the guard makes of a command, and runs nothing. Any verdict is a success. */
export async function scanCommand(
  invocation: Invocation,
  text: string | undefined,
  flags: CommandFlags,
): Promise<number> {
  if ((text === undefined) !== Boolean(flags.batch)) {
    throw new PosternError('usage', "Give one command in quotes, or --batch alone: postern scan command 'rm -rf old'");
  }
  const facts = await loadFacts(invocation);
  if (text === undefined) return scanBatch(invocation, facts);

  const findings = judgeCommand(text, facts);
  const { verdict, rules } = summary(findings);
  if (flags.json) invocation.printJson({ verdict, rules, findings });
  else {
    invocation.print(`${verdict}: ${MEANINGS[verdict]}`);
    for (const { rule, reason, level } of findings) {
      invocation.print(`  ${rule}: ${visible(reason)}${level === 'ask-always' ? ' (asks every time)' : ''}`);
    }
  }
  return 0;
}

async function loadFacts({ env, cwd, configFile, tell }: Invocation): Promise<CommandFacts> {
  const home = findHome(env, configFile);
  const { settings, warnings, shared } = await loadConfig(home, env, { required: configFile !== undefined });
  for (const warning of warnings) tell(warning);
  const { deny, ask } = settings.approvals;
  const protectRuleFiles = settings.security.protectedInstructionFiles;
  return {
    cwd,
    knownPaths: findKnownPaths(
      home,
      cwd,
      shared.map(({ file }) => file),
    ),
    isFolder,
    deny,
    ask,
    allowlist: settings.commandAllowlist,
    protectRuleFiles,
  };
}

/** A bad line gets an answer too, so that answers stay in step with their lines. */
async function scanBatch(invocation: Invocation, facts: CommandFacts): Promise<number> {
  let number = 0;
  let failed = false;
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity, signal: invocation.signal })) {
    number++;
    if (line.trim() === '') continue;
    const text = parseJson(line.trim());
    if (typeof text === 'string') invocation.printJson(summary(judgeCommand(text, facts)));
    else {
      failed = true;
      invocation.tell(`Line ${number} is not a JSON string. Write each command in double quotes, as in "ls -l".`);
      invocation.printJson({ verdict: 'deny', rules: ['invalid-input'] });
    }
  }
  invocation.signal.throwIfAborted();
  return failed ? 1 : 0;
}

function summary(findings: readonly Finding[]): { verdict: Verdict; rules: string[] } {
  return { verdict: verdictOf(findings), rules: findings.map(({ rule }) => rule) };
}
