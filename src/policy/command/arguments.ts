// Reads a program's arguments: matching them against a form, and parsing options.
import { matchesGlob } from '../../lib/text.js';
import { among, type Call } from './run.js';

/**
 * Whether a call has a form such as `git push -f|--force !-n`.
 *
 * The first word is the program. Plain words must be its leading operands, in order, and `...` skips any number of
 * operands. A flag may stand anywhere, and after `!` must be absent. `|` separates choices and `*` is any text.
 */
export function hasForm({ program, args }: Pick<Call, 'program' | 'args'>, form: string): boolean {
  if (program === '' || !form.includes(program)) return false;
  const [programs = '', ...terms] = form.split(' ');
  if (!programs.split('|').includes(program)) return false;
  const isFlag = (term: string): boolean => term.startsWith('-') || term.startsWith('!');
  const words = terms.filter((term) => !isFlag(term));
  return hasOperands(args, words) && terms.filter(isFlag).every((term) => hasFlagTerm(args, term));
}

export function hasAnyForm(call: Pick<Call, 'program' | 'args'>, forms: readonly string[]): boolean {
  return forms.some((form) => hasForm(call, form));
}

function hasOperands(args: readonly string[], words: readonly string[]): boolean {
  // No table says which flags take a value, so a word after a flag is tried both ways: `kubectl -n web delete`.
  let positions = new Set([0]);
  let afterFlag = false;
  for (const arg of args) {
    if (positions.size === 0 || positions.has(words.length)) break;
    if (!arg.startsWith('-')) {
      const next = new Set(afterFlag ? positions : []);
      for (const position of positions) {
        const skips = words[position] === '...';
        const at = skips ? position + 1 : position;
        if (skips) next.add(position);
        if (words[at]?.split('|').some((choice) => fits(choice, arg.toLowerCase()))) next.add(at + 1);
      }
      positions = next;
    }
    afterFlag = arg.startsWith('-') && !arg.includes('=') && !arg.startsWith('--no-');
  }
  return positions.has(words.length);
}

function hasFlagTerm(args: readonly string[], term: string): boolean {
  const end = args.indexOf('--');
  const flags = (end < 0 ? args : args.slice(0, end)).filter((arg) => arg.startsWith('-'));
  const absent = term.startsWith('!');
  const choices = term.slice(absent ? 1 : 0).split('|');
  return absent !== choices.some((choice) => flags.some((flag) => spells(flag, choice, !absent)));
}

function spells(given: string, flag: string, mayAbbreviate: boolean): boolean {
  if (flag.length === 2) return /^-[A-Za-z0-9]+$/.test(given) && given.includes(flag.charAt(1));
  const [name = ''] = given.toLowerCase().split('=', 1);
  return (
    fits(flag, name) ||
    (mayAbbreviate && name.length > 3 && name.startsWith('--') && flag.startsWith(name) && !flag.includes('*'))
  );
}

function fits(choice: string, word: string): boolean {
  return choice.includes('*') ? matchesGlob(choice, word) : choice === word;
}

export interface Options {
  readonly operands: readonly string[];
  /** Each takes flags written with spaces, as in `'-o --output'`. */
  has(flags: string): boolean;
  values(flags: string): string[];
}

/** Reads arguments as getopt does. `valued` lists the flags that take a value. */
export function readOptions(args: readonly string[], valued = ''): Options {
  return read(args, valued, false);
}

/** For programs that start another: everything from the first operand on is an operand. */
export function readLeadingOptions(args: readonly string[], valued = ''): Options {
  return read(args, valued, true);
}

function read(args: readonly string[], valued: string, stopAtOperand: boolean): Options {
  const found: { flag: string; value?: string }[] = [];
  const operands: string[] = [];
  let at = 0;
  for (let arg = args[0]; arg !== undefined; arg = args[at]) {
    const isOperand = !arg.startsWith('-') || arg === '-';
    if (isOperand && stopAtOperand) break;
    at++;
    if (arg === '--') break;
    if (isOperand) operands.push(arg);
    else if (among(arg, valued)) found.push({ flag: arg, value: args[at++] });
    else if (arg.startsWith('--')) found.push(splitLong(arg));
    else {
      for (let letter = 1; letter < arg.length; letter++) {
        const flag = `-${arg[letter]}`;
        const takesValue = among(flag, valued);
        found.push({ flag, value: takesValue ? arg.slice(letter + 1) || args[at++] : undefined });
        if (takesValue) break;
      }
    }
  }
  return {
    operands: operands.concat(args.slice(at)),
    has: (flags) => found.some(({ flag }) => among(flag, flags) || abbreviates(flag, flags)),
    values: (flags) => found.flatMap(({ flag, value }) => (value !== undefined && among(flag, flags) ? [value] : [])),
  };
}

function splitLong(arg: string): { flag: string; value?: string } {
  const equals = arg.indexOf('=');
  return equals < 0 ? { flag: arg } : { flag: arg.slice(0, equals), value: arg.slice(equals + 1) };
}

/** git and the GNU tools take `--recur` for `--recursive`. */
function abbreviates(flag: string, flags: string): boolean {
  return flag.startsWith('--') && flags.includes(flag);
}
