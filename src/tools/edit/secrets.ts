// Masks in edits: a file's own get their secrets back, and no other is written.
import { PosternError } from '../../lib/errors.js';
import type { Redactor } from '../../lib/runtime.js';
import { MASK, MASKS, withMasks } from '../../policy/redact.js';

/**
 * Gives `after` with the secrets of `before` in the place of their masks. The file alone says what a mask stands for,
 * so this holds in any process, and no secret can be brought in from elsewhere.
 */
export function keepSecrets(given: string, before: string, after: string, redactor: Redactor): string {
  if (!after.includes('REDACTED')) return after;
  const refusal = (at: number, why: string): PosternError =>
    new PosternError('masked_secret', `Nothing was written: line ${after.slice(0, at).split('\n').length} ${why}`);
  const secrets = redactor.find(before);
  const values = new Map(secrets.map(({ mask, value }) => [mask, value]));
  const restored = after.replace(MASKS, (mask) => values.get(mask) ?? mask);
  const had = tally(secrets.map(({ mask }) => mask));
  const has = tally(redactor.find(restored).map(({ mask }) => mask));
  const written = tally(after.match(MASKS) ?? []);
  const literal = new Set(before.match(/REDACTED-[0-9a-f]{8}/g));

  for (const { 0: id, index } of after.matchAll(/REDACTED-[0-9a-f]{8}/g)) {
    const mask = `[${id}]`;
    const uses = has.get(mask) ?? 0;
    if (literal.has(id) && !values.has(mask)) continue;
    if (literal.has(id) || !values.has(mask) || !after.startsWith(mask, index - 1)) {
      throw refusal(
        index,
        `has ${mask}, the mask of a secret that ${given} does not hold. A mask works only in the file that it came ` +
          'from. If that is this one, read it again. Otherwise refer to a variable, or ask the user to fill the value in.',
      );
    }
    if (uses > (had.get(mask) ?? 0))
      throw refusal(index, `would copy the secret behind ${mask}. Refer to a variable, or ask the user to copy it.`);
    if (uses < (written.get(mask) ?? 0))
      throw refusal(index, `would leave the secret behind ${mask} unmasked. Keep the name and quotes around it.`);
  }

  // A model may drop the id, and a conversation from before masks had ids shows none.
  const lost = secrets.filter(({ mask }) => (has.get(mask) ?? 0) < (had.get(mask) ?? 0));
  const leads = new Set(lost.map(({ start }) => leadAt(before, start)));
  const bareIn = (text: string): number[] =>
    [...text.matchAll(/\[REDACTED\]/g)].map(({ index }) => index).filter((at) => leads.has(leadAt(text, at)));
  const bare = bareIn(after);
  if (bare.length > bareIn(before).length) {
    throw refusal(
      bare[0] ?? 0,
      `would put ${MASK} where ${given} has a real secret. Read the file again, and keep each mask whole, with its id.`,
    );
  }
  return restored;
}

/** The last word before this index on its line. */
function leadAt(text: string, at: number): string {
  const line =
    text
      .slice(Math.max(0, at - 80), at)
      .split('\n')
      .at(-1) ?? '';
  return line.match(/\w+/g)?.at(-1) ?? '';
}

function tally(masks: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const mask of masks) counts.set(mask, (counts.get(mask) ?? 0) + 1);
  return counts;
}

/** For the diff that a person approves: masks the secrets that the file had, and hides nothing that the edit brings. */
export function maskingOld(redactor: Redactor): (text: string, old: string) => string {
  return (text, old) => {
    const had = new Set(redactor.find(old).map(({ value }) => value));
    const kept = had.size === 0 ? [] : redactor.find(text).filter(({ value }) => had.has(value));
    return withMasks(text, kept);
  };
}
