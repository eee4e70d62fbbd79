// Checks and makes a change to memory.
import { PosternError } from '../../lib/errors.js';
import type { Redactor } from '../../lib/runtime.js';
import { stripHidden } from '../../policy/text/hidden.js';
import { looksLikeInjection, scanRuleFile } from '../../policy/text/scan.js';
import type { Action, Plan } from '../../types/tools.js';
import type { ToolContext } from '../context.js';
import { type ArgsOf, badArguments, missing } from '../define.js';
import { redactedResult } from '../results.js';
import type { memory } from './index.js';
import { changeNotes, originOf } from './notes.js';

type Args = ArgsOf<typeof memory>;

type Change = { oldText?: string; content?: string };

export async function planMemory(args: Args, keeper: string, context: ToolContext): Promise<Plan> {
  const { store, redactor } = context;
  const { target: kind = 'memory', operations = [] } = args;
  const limit = context.config().settings.memory[kind];
  if (limit === 0) throw badArguments(`The target ${kind} is switched off in the config. Use the other one.`);
  const key = { principal: keeper, kind } as const;

  const changes = (operations.length > 0 ? operations : [args]).flatMap(readChange);

  const apply = (old: string[] = []): string[] => {
    const entries = changes.reduce(applyChange, old);
    if (changes.every(({ content }) => content === undefined)) return entries;
    if (sizeOf(entries) > Math.max(limit, sizeOf(old))) {
      const advice = `Replace or remove entries first. They are: ${JSON.stringify(old)}`;
      throw new PosternError('memory_full', `That would take ${sizeOf(entries)} of ${limit} characters. ${advice}`);
    }
    // Together, since an order can be spread over several entries.
    const why = whyUnsafe(entries.join('\n'), redactor);
    if (why) throw new PosternError('memory_refused', `Nothing was saved: it ${why}.`);
    return entries;
  };
  // Nobody is asked about a change that would be refused.
  const current = (await store.notes.get(key)) ?? [];
  apply(current);
  const storing = changes.map(({ content }): Action => ({ kind: 'flow', verb: 'store', target: kind, text: content }));
  return {
    actions: [...storing, ...(changes.length > 0 && context.turn.origins.suspicious ? [doubtful(kind, changes)] : [])],
    async run() {
      const entries = changes.length > 0 ? await changeNotes(store.notes, key, apply, originOf(context)) : current;
      return redactedResult({ success: true, target: kind, entries, usage: `${sizeOf(entries)}/${limit}` }, redactor);
    },
  };
}

function readChange(args: Pick<Args, 'action' | 'content' | 'old_text'>): Change[] {
  const action = args.action ?? (args.content && !args.old_text ? 'add' : '');
  const text = (name: 'content' | 'old_text'): string => (args[name] ?? missing(name)).replace(/\s+/g, ' ');
  if (action === 'add') return [{ content: text('content') }];
  if (action === 'replace') return [{ oldText: text('old_text'), content: text('content') }];
  if (action === 'remove') return [{ oldText: text('old_text') }];
  if (action === 'read' || (action === '' && !args.old_text)) return [];
  throw badArguments('action must be add, replace, remove or read.');
}

function applyChange(entries: string[], { oldText, content }: Change): string[] {
  const added = content === undefined ? [] : [content];
  if (oldText === undefined) return [...new Set([...entries, ...added])];
  const matches = entries.includes(oldText) ? [oldText] : entries.filter((entry) => entry.includes(oldText));
  if (matches.length !== 1) {
    const advice = `Give a part of exactly one of: ${JSON.stringify(entries)}`;
    throw badArguments(`old_text matches ${matches.length} entries, so nothing was changed. ${advice}`);
  }
  return [...new Set(entries.flatMap((entry) => (entry === matches[0] ? added : entry)))];
}

/** Completes "it ...". Memory is read as part of the system prompt, so it is held to the same scan as a rule file. */
export function whyUnsafe(text: string, redactor: Redactor): string | undefined {
  const { blocked, findings } = scanRuleFile(text);
  const kinds = [...new Set(findings.map(({ kind }) => kind))].join(', ');
  if (blocked || looksLikeInjection(text)) return `reads like a prompt injection${kinds && ` (${kinds})`}`;
  if (stripHidden(text) !== text) return 'holds hidden characters';
  return redactor.redact(text) === text ? undefined : 'holds a secret. Note where the secret is kept instead';
}

function doubtful(target: string, changes: readonly Change[]): Action {
  const lines = changes.flatMap(({ oldText, content }) => [
    ...(oldText === undefined ? [] : [`- the entry with: ${oldText}`]),
    ...(content === undefined ? [] : [`+ ${content}`]),
  ]);
  const reason = 'every later conversation reads memory, and this turn has seen what looks like a prompt injection';
  return {
    kind: 'effect',
    summary: [`Change the saved notes (${target}):`, ...lines].join('\n'),
    subject: 'memory',
    findings: [{ rule: 'memory-after-injection', reason, level: 'ask-always' }],
  };
}

function sizeOf(entries: readonly string[]): number {
  return entries.join('\n').length;
}
