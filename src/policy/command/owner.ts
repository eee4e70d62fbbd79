import { matchesGlob } from '../../lib/text.js';
import type { Finding } from '../../types/findings.js';
import { hasForm } from './forms.js';
import type { Run } from './run.js';

/** The findings of `approvals.deny` and `approvals.ask`. */
export function ownerFindings(
  line: string,
  runs: readonly Run[],
  patterns: { readonly deny: readonly string[]; readonly ask: readonly string[] },
): Finding[] {
  if (patterns.deny.length + patterns.ask.length === 0) return [];
  const commands = runs.flatMap(({ name, program, args }) =>
    [name, program].map((first) => [first, ...args].join(' ')),
  );
  const texts = [...new Set([line, ...commands].map(tidy))];
  const matches = (pattern: string): boolean => {
    const glob = tidy(pattern);
    if (glob === '') return false;
    if (texts.some((text) => matchesGlob(glob, text) || matchesGlob(`${glob} *`, text))) return true;
    // `git push` also means `git -C app push`.
    const words = /^([\w.-]+(?: \w[\w.:-]*)+) ?\*?$/.exec(glob)?.[1];
    return words !== undefined && runs.some((run) => hasForm(run, words));
  };
  const found = (key: 'deny' | 'ask', level: Finding['level']): Finding[] =>
    patterns[key]
      .filter(matches)
      .map((pattern) => ({ rule: `owner-${key}`, reason: `matches "${pattern}" in approvals.${key}`, level }));
  return [...found('deny', 'deny'), ...found('ask', 'ask-always')];
}

function tidy(text: string): string {
  return text.trim().replace(/\s+/g, ' ').toLowerCase();
}
