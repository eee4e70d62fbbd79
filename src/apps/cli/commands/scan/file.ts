import { resolve } from 'node:path';
import { describeFinding, readRuleFile, ruleFileDigest, trustCommand } from '../../../../agent/rule-files.js';
import type { Host } from '../../../../host.js';
import { errorCode, errorMessage } from '../../../../lib/errors.js';
import { visible } from '../../../../lib/text.js';
import { scanRuleFile, type TextFinding } from '../../../../policy/text/scan.js';
import type { Invocation } from '../../command.js';

export type FileFlags = { json?: boolean; trust?: boolean };

/** `blocked` is false for trusted content, which keeps its findings. */
type FileReport = { path: string; blocked: boolean; findings: TextFinding[] };

const LARGEST_BYTES = 64 * 1024 * 1024;

/** Exits with 1 if a file could not be read. A finding is a result, not a failure. */
export async function scanFiles(invocation: Invocation, paths: readonly string[], flags: FileFlags): Promise<number> {
  if (flags.trust) invocation.requireOwner('trust a rule file');
  let host: Host | undefined;
  let exitCode = 0;
  for (const path of paths) {
    invocation.signal.throwIfAborted();
    const absolute = resolve(invocation.cwd, path);
    const shown = await readRuleFile(absolute, LARGEST_BYTES).catch((error: unknown) => {
      const why = errorCode(error) === 'ENOENT' ? 'there is no such file.' : errorMessage(error);
      invocation.tell(`Cannot scan ${visible(path)}: ${why}`);
      exitCode = 1;
    });
    if (!shown) continue;
    const { text, note } = shown;
    if (note) invocation.tell(visible(note));

    const report: FileReport = { path, ...scanRuleFile(text) };
    if (report.blocked) {
      host ??= await invocation.openHost();
      const digest = ruleFileDigest(text);
      if (flags.trust) await host.store.trusted.add(digest, absolute);
      report.blocked = !(await host.store.trusted.has(digest));
    }
    if (flags.json) invocation.printJson(report);
    else for (const line of describe(report)) invocation.print(line);
  }
  return exitCode;
}

function describe({ path, blocked, findings }: FileReport): string[] {
  const name = visible(path);
  const lines = findings.map(describeFinding);
  if (findings.length === 0) return [`${name}: nothing found`];
  if (!blocked) return [`${name}: trusted, and loaded until its content changes`, ...lines];
  return [`${name}: BLOCKED`, ...lines, `If you have read it and it is harmless, run: ${trustCommand(path)}`];
}
