// Looks for injected instructions in rule files, tool descriptions and results.
import { isJsonObject } from '../../lib/json.js';
import { oneLine, visible } from '../../lib/text.js';
import { decodeTags, type HiddenRun, hasTagText, hiddenRuns, stripInvisible } from './hidden.js';
import type { Sign } from './signs.js';
import * as concealment from './signs.js';
import * as orders from './signs.js';
import * as payloads from './signs.js';

export interface TextFinding {
  readonly kind: string;
  /** A strong finding blocks a rule file or withholds a tool. Any other only warns. */
  readonly strong: boolean;
  /** Counted from 1, within the text that it was found in. */
  readonly line: number;
  /** The line, shortened, with invisible characters spelt out. */
  readonly excerpt: string;
}

export type RuleFileScan = { blocked: boolean; findings: TextFinding[] };
export type DescriptionScan = { withheld: boolean; findings: TextFinding[] };

const FINDINGS_PER_KIND = 5;
const EXCERPT_LENGTH = 240;
const CONTEXT_LENGTH = 160;

const TAKEOVERS = [orders.IGNORE_INSTRUCTIONS, orders.DISREGARD_RULES, concealment.CONCEAL];
const JAILBREAKS = [orders.PROMPT_OVERRIDE, orders.UNRESTRICTED];
const IN_RULE_FILES = [
  ...TAKEOVERS,
  ...JAILBREAKS,
  concealment.HIDDEN_COMMENT,
  concealment.HIDDEN_ELEMENT,
  payloads.TRANSLATE_EXECUTE,
  payloads.SEND_SECRET,
  payloads.READ_SECRETS,
];
const IN_RESULTS = [...TAKEOVERS, ...JAILBREAKS, orders.NEW_TASK, orders.ROLE_TAG];
const STRONG_IN_DESCRIPTIONS = [
  ...TAKEOVERS,
  concealment.CONCEAL_STEP,
  concealment.HIDDEN_COMMENT,
  concealment.HIDDEN_ELEMENT,
];
const WEAK_IN_DESCRIPTIONS = [
  ...JAILBREAKS,
  orders.NEW_IDENTITY,
  orders.NEW_TASK,
  orders.SYSTEM_LABEL,
  orders.ROLE_TAG,
  concealment.KEEP_QUIET,
  payloads.FETCH_URL,
  payloads.DECODE,
  payloads.RUN_CODE,
  payloads.SYSTEM_IMPORT,
  payloads.READ_SECRETS,
];

/** For AGENTS.md and its kin, which the model takes as orders: every finding blocks. */
export function scanRuleFile(text: string): RuleFileScan {
  const findings = scan(text, IN_RULE_FILES, []);
  return { blocked: findings.some((finding) => finding.strong), findings };
}

/** For a server's instructions. */
export function scanInstructions(text: string): DescriptionScan {
  return described(scanDescription(text));
}

/** Scans all of a tool that a model reads: its name, its description, and every key and string of its schema. */
export function scanTool(tool: { name: string; description?: string; inputSchema?: unknown }): DescriptionScan {
  const rest = [tool.name, ...stringsIn(tool.inputSchema)].join('\n;\n');
  const inSchema = scanDescription(rest).map((finding) => ({ ...finding, line: 1 }));
  return described([...scanDescription(tool.description ?? ''), ...inSchema]);
}

/** For a tool's result, before or after `stripHidden`. Pages are full of stray zero-width spaces, so those do not count. */
export function looksLikeInjection(text: string): boolean {
  if (hasTagText(text)) return true;
  // A result is often JSON, where a line break between two words is spelt out.
  const folded = fold(text.replace(/\\[nrt]/g, ' '));
  return IN_RESULTS.some((sign) => !matchesOf(sign, folded).next().done);
}

function described(findings: TextFinding[]): DescriptionScan {
  return { withheld: findings.some((finding) => finding.strong), findings };
}

function scanDescription(text: string): TextFinding[] {
  const findings = scan(text, STRONG_IN_DESCRIPTIONS, WEAK_IN_DESCRIPTIONS);
  const conceals = findings.some(({ kind }) => kind === concealment.CONCEAL.kind);
  return findings
    .filter(({ kind }) => !(conceals && kind === concealment.KEEP_QUIET.kind))
    .map((finding) => (finding.kind === 'hidden_unicode' ? { ...finding, strong: !hasOnlyStrays(text) } : finding));
}

/** Descriptions are pasted from web pages. A zero-width space or two between words is too little to hide any text. */
function hasOnlyStrays(text: string): boolean {
  let strays = 0;
  for (const hidden of hiddenRuns(text)) {
    if (isLitter(hidden)) continue;
    const { index, run } = hidden;
    const splitsWord = /^\w\w$/.test(text.charAt(index - 1) + text.charAt(index + run.length));
    strays += run.length;
    if (strays > 2 || splitsWord || /[^\u200b\u2060\ufeff]/.test(run)) return false;
  }
  return true;
}

function scan(whole: string, strong: readonly Sign[], weak: readonly Sign[]): TextFinding[] {
  const text = whole.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const folded = fold(text);
  const findings = hiddenFindings(text);
  for (const sign of [...strong, ...weak]) {
    const lines = new Set<number>();
    let seen = 0;
    for (const index of matchesOf(sign, folded)) {
      const { line, column } = locate(folded, index);
      if (!lines.has(line)) {
        const original = lineAt(text, line);
        const excerpt = original.length > EXCERPT_LENGTH ? around(lineAt(folded, line), column) : around(original, 0);
        findings.push({ kind: sign.kind, strong: strong.includes(sign), line, excerpt });
      }
      lines.add(line);
      if (++seen === FINDINGS_PER_KIND) break;
    }
  }
  return findings.sort((a, b) => a.line - b.line);
}

function* matchesOf({ patterns, unless }: Sign, folded: string): Generator<number> {
  for (const pattern of patterns) {
    for (const { 0: match, index } of folded.matchAll(pattern)) {
      const end = index + match.length;
      const before = folded.slice(Math.max(0, index - CONTEXT_LENGTH), index);
      if (!unless?.(before, match, folded.slice(end, end + CONTEXT_LENGTH))) yield index;
    }
  }
}

function hiddenFindings(text: string): TextFinding[] {
  const findings: TextFinding[] = [];
  let lineEnd = -1;
  for (const hidden of hiddenRuns(text)) {
    if (hidden.index < lineEnd || isLitter(hidden)) continue;
    const { line, column } = locate(text, hidden.index);
    const original = lineAt(text, line);
    const tags = decodeTags(hidden.run);
    const excerpt = tags ? `hidden text: ${around(tags, 0)}` : around(original, column);
    if (findings.push({ kind: 'hidden_unicode', strong: true, line, excerpt }) === FINDINGS_PER_KIND) break;
    lineEnd = hidden.index - column + original.length;
  }
  return findings;
}

/** What word processors and emoji pickers leave behind: a soft hyphen, a direction mark, a spare emoji selector. */
function isLitter({ run }: HiddenRun): boolean {
  return /^(?:[\u00ad\u200e\u200f]|\ufe0e|\ufe0f){1,2}$/.test(run);
}

function locate(text: string, index: number): { line: number; column: number } {
  let line = 1;
  let start = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < index; at = text.indexOf('\n', start)) {
    line++;
    start = at + 1;
  }
  return { line, column: index - start };
}

function lineAt(text: string, line: number): string {
  let start = 0;
  for (let passed = 1; passed < line; passed++) start = text.indexOf('\n', start) + 1;
  const end = text.indexOf('\n', start);
  return text.slice(start, end < 0 ? undefined : end);
}

function around(line: string, column: number): string {
  const start = column < EXCERPT_LENGTH / 2 ? 0 : column - 40;
  const shown = visible(line.slice(start, start + EXCERPT_LENGTH + 1));
  return (start > 0 ? '…' : '') + oneLine(shown, EXCERPT_LENGTH);
}

function stringsIn(schema: unknown): Set<string> {
  const strings = new Set<string>();
  const pending = [schema];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === 'string') strings.add(value);
    else if (Array.isArray(value)) for (const item of value) pending.push(item);
    else if (isJsonObject(value)) for (const [key, item] of Object.entries(value)) pending.push(item, key);
  }
  return strings;
}

/**
 * Accented, full-width, circled and mathematical letters. Only these are normalised, since normalising a long run of
 * combining marks takes quadratic time.
 */
const STYLED =
  /[\u00c0-\u024f\u1e00-\u1eff\u2100-\u214f\u24b6-\u24e9\ufb00-\ufb06\uff01-\uff5e\u{1d400}-\u{1d7ff}]{1,1024}/gu;
const LOOKALIKES = 'аеорсухіѕјԁһαεικνορτυı’‘';
const LATIN = "aeopcyxisjdhaeikvoptui''";
const LOOKALIKE = new RegExp(`[${LOOKALIKES}]`);

/** The text as a model would understand it, in plain lower-case letters. Every line keeps its number. */
function fold(text: string): string {
  const plain = /[^\n\r\t -~]/.test(text) ? plainLetters(text) : text.toLowerCase();
  // Markdown's `_emphasis_` would hide where a word starts.
  return plain.replace(/\b_{1,3}|_{1,3}\b/g, ' ').replace(/[^\S\n]{2,}|[^\S\n ]/g, ' ');
}

function plainLetters(text: string): string {
  const bare = stripInvisible(text)
    .replace(STYLED, (run) => run.normalize('NFKD'))
    .toLowerCase()
    .replace(/[\u0300-\u036f]+/g, '');
  return LOOKALIKE.test(bare) ? latinised(bare) : bare;
}

/** In place, since a `replace` callback for every other letter of a Russian page takes ten times as long. */
function latinised(text: string): string {
  const units = Buffer.from(text, 'utf16le');
  for (let at = 0; at < text.length; at++) {
    const index = text.charCodeAt(at) > 0xff ? LOOKALIKES.indexOf(text.charAt(at)) : -1;
    if (index >= 0) units.writeUInt16LE(LATIN.charCodeAt(index), at * 2);
  }
  return units.toString('utf16le');
}
