// The built-in rules on commands.
import type { Finding } from '../../../types/findings.js';
import { guardsOn } from '../../paths.js';
import { hasAnyForm } from '../arguments.js';
import { isWithin } from '../locations.js';
import { CODE } from './code.js';
import { DATABASES } from './databases.js';
import { DELETION } from './deletion.js';
import { GIT } from './git.js';
import { LEAKS } from './leaks.js';
import { NEVER } from './never.js';
import { POSTERN } from './postern.js';
import { PUBLISHING } from './publishing.js';
import type { Rule, Subject } from './rule.js';
import { SERVICES } from './services.js';
import { SYSTEM } from './system.js';

export const RULES: readonly Rule[] = [
  NEVER,
  POSTERN,
  DELETION,
  GIT,
  SYSTEM,
  SERVICES,
  PUBLISHING,
  DATABASES,
  CODE,
  LEAKS,
].flat();

export function findingsOn(subject: Subject, protectRuleFiles: boolean): Finding[] {
  const held = RULES.filter((rule) => holds(rule, subject));
  // A forced push is a push too, but whoever has allowed the graver rule has answered for it.
  const graver = held.filter((rule) => !PUBLISHING.includes(rule));
  const findings = (graver.some(({ outward }) => outward) ? graver : held).map(
    ({ id, reason, level = 'ask' }): Finding => ({ rule: id, reason, level }),
  );
  return [...findings, ...guardedFiles(subject, protectRuleFiles)];
}

function holds(rule: Rule, subject: Subject): boolean {
  const { id, forms, when } = rule;
  // A script may ignore a flag that it is given, and `npm run` keeps it back.
  if (PUBLISHING.includes(rule) && id !== 'deploy-script' && (subject.args.at(-1) === '-h' || onlyShows(subject)))
    return false;
  if (forms && (!hasAnyForm(subject, forms) || onlyShows(subject))) return false;
  return when?.(subject) ?? true;
}

/** Asking for help, or a dry run. A launcher passes such flags on to a program that may ignore them. */
function onlyShows({ program, args }: Subject): boolean {
  if (args.length === 1 && (args[0] === '--help' || args[0] === '--version')) return true;
  if (hasAnyForm({ program, args }, ['sudo|doas|su|pkexec|run0|runuser|chroot|nsenter|shred|chown|chmod']))
    return false;
  if (args.includes('--') || args.includes('--no-dry-run')) return false;
  if (args.some((arg, at) => arg === 'false' && args[at - 1] === '--dry-run')) return false;
  return args.at(-1) === '--help' || args.some((arg) => /^--dry-run(?:=(?:client|server|true))?$/.test(arg));
}

/** The paths that the file tools guard. postern's own are left to its rules, which also understand globs. */
function guardedFiles({ files, knownPaths }: Subject, protectRuleFiles: boolean): Finding[] {
  const on = (access: 'read' | 'write', path: string): Finding[] =>
    // A star may match nothing, so `.env*` is `.env` too.
    [...new Set([path, path.replace(/(?<=[^/*])\*+/g, '')])]
      .flatMap((name) => guardsOn(access, name.replace(/[\ue000-\ue004]+/g, '…'), knownPaths, { protectRuleFiles }))
      .filter(({ rule }) => !rule.startsWith('postern-'))
      .map((finding) => {
        if (access === 'read' || finding.rule !== 'credential-file') return finding;
        const inProject = knownPaths.project !== undefined && isWithin(path, knownPaths.project);
        return { ...finding, rule: inProject ? 'project-secrets-write' : 'credential-write' };
      });
  return [
    ...[...files.written, ...files.deleted, ...files.moved].flatMap((path) => on('write', path)),
    ...files.read.flatMap((path) => on('read', path)),
  ];
}
