import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { errorCode, errorMessage, PosternError } from '../lib/errors.js';
import { decodeForShowing, type ShownText } from '../lib/files.js';
import { sha256 } from '../lib/ids.js';
import { shellQuoted } from '../lib/quoting.js';
import { visible } from '../lib/text.js';
import { isGuardedFromReading, isInside } from '../policy/paths.js';
import type { TextFinding } from '../policy/text/scan.js';
import type { Notice } from '../types/events.js';
import type { KnownPaths } from '../types/findings.js';

const NAMES = ['AGENTS.md', 'CLAUDE.md', '.cursorrules', 'SOUL.md'];
const LARGEST_BYTES = 1024 * 1024;
/** Of one file. More would crowd the conversation out of the model's context. */
const LONGEST_CHARS = 40_000;

export interface RuleFileOptions {
  readonly workspace: string;
  readonly knownPaths: KnownPaths;
  /** Whether the owner has trusted the content with this `ruleFileDigest`. */
  isTrusted(digest: string): Promise<boolean>;
  notify(notice: Notice): void;
}

/** `within` is where a link may lead. The owner's own SOUL.md has no such bound. */
type Candidate = { path: string; name: string; within?: string };

/**
 * The rule files as text for the system prompt: the owner's SOUL.md, then those of each folder from the project's root
 * down to the working folder. One that is not loaded whole is always reported.
 */
export async function loadRuleFiles(options: RuleFileOptions): Promise<string> {
  const warn = (text: string): void => options.notify({ level: 'warning', text });
  const files = await Promise.all(
    (await candidates(options)).map(async (file) => {
      const shown = await readCandidate(file, options.knownPaths).catch((error: unknown) => {
        warn(`${visible(file.name)} was not loaded: ${visible(errorMessage(error))}`);
        return undefined;
      });
      return { ...file, text: shown?.text ?? '', note: shown?.note };
    }),
  );
  const sections: string[] = [];
  const seen = new Set<string>();
  for (const { name, path, text, note } of files) {
    // CLAUDE.md is often a link to AGENTS.md, or a copy of it.
    if (text.trim() === '' || seen.has(text)) continue;
    seen.add(text);
    const { scanRuleFile } = await import('../policy/text/scan.js');
    const { blocked, findings } = scanRuleFile(text);
    if (blocked && !(await options.isTrusted(ruleFileDigest(text)))) {
      const kinds = [...new Set(findings.map((finding) => finding.kind))].join(', ');
      sections.push(`[BLOCKED: ${name} contained potential prompt injection (${kinds}). Content not loaded.]`);
      warn(blockedNotice(name, path, findings));
    } else if (text.length > LONGEST_CHARS) {
      sections.push(
        `## ${name}\n\n${text.slice(0, LONGEST_CHARS).replace(/[\ud800-\udbff]$/, '')}\n[Cut here. The rest is in ${path}.]`,
      );
      warn(`Only the first ${LONGEST_CHARS} of the ${text.length} characters of ${visible(name)} were loaded.`);
    } else sections.push(`## ${name}\n\n${text.trim()}`);
    if (note) {
      sections.push(`[${note}]`);
      warn(visible(note));
    }
  }
  return sections.join('\n\n');
}

/** Names content for `store.trusted`. A checkout with other line ends is the same content. */
export function ruleFileDigest(text: string): string {
  return sha256(text.replaceAll('\r\n', '\n'));
}

/** Reads a regular file of at most `largestBytes`. A pipe or a device is never opened. */
export async function readRuleFile(path: string, largestBytes = LARGEST_BYTES): Promise<ShownText> {
  const info = await stat(path);
  if (!info.isFile()) throw new PosternError('not_a_file', 'it is not a regular file.');
  if (info.size > largestBytes) throw new PosternError('too_large', `it is larger than ${largestBytes / 2 ** 20} MiB.`);
  const { text, note } = decodeForShowing(await readFile(path), path);
  // The note tells of them, and the scan would take them for an attack.
  return { text: text.replaceAll('\0', ''), note };
}

export function describeFinding({ line, kind, excerpt }: TextFinding): string {
  return `  line ${line}, ${kind}: ${excerpt}`;
}

export function trustCommand(path: string): string {
  const quote = process.platform === 'win32' ? `"${path}"` : shellQuoted(path);
  return `postern scan file ${visible(/^[\w./][\w./-]*$/.test(path) ? path : quote)} --trust`;
}

function blockedNotice(name: string, path: string, findings: readonly TextFinding[]): string {
  return [
    `${visible(name)} was BLOCKED and not loaded, because it looks like a prompt injection:`,
    ...findings.slice(0, 5).map(describeFinding),
    `If you have read it and it is harmless, run: ${trustCommand(path)}`,
  ].join('\n');
}

async function candidates({ workspace, knownPaths }: RuleFileOptions): Promise<Candidate[]> {
  const here = await realpath(workspace).catch(() => workspace);
  const root = knownPaths.project && isInside(knownPaths.project, here) ? knownPaths.project : here;
  const folders = [here];
  for (let folder = here; relative(root, folder) !== ''; folder = dirname(folder)) folders.unshift(dirname(folder));
  const paths = await Promise.all(folders.map(ruleFilesIn));
  return [
    { path: join(knownPaths.posternHome, 'SOUL.md'), name: 'SOUL.md' },
    ...paths.flat().map((path) => ({ path, name: relative(here, path), within: root })),
  ];
}

/** In any letter case, so that a project reads alike on every file system. */
async function ruleFilesIn(folder: string): Promise<string[]> {
  const entries = (await readdir(folder).catch(() => NAMES)).sort();
  return NAMES.flatMap((name) => entries.filter((entry) => entry.toLowerCase() === name.toLowerCase())).map((entry) =>
    join(folder, entry),
  );
}

/** A cloned repository can hold `AGENTS.md -> ~/.ssh/id_rsa`, which would send that key to the model. */
async function readCandidate({ path, within }: Candidate, knownPaths: KnownPaths): Promise<ShownText | undefined> {
  let target: string;
  try {
    target = await realpath(path);
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
  if (target !== path) {
    const refuse = (why: string): PosternError => new PosternError('unsafe_link', `it is a link to ${target}, ${why}.`);
    if (isGuardedFromReading(target, knownPaths) || /[\\/]\.git[\\/]/i.test(target))
      throw refuse('which may hold secrets');
    if (within && !isInside(within, target)) throw refuse('outside the project');
  }
  return readRuleFile(target);
}
