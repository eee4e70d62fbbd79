import type { Command } from 'commander';

const PAIR = /^\w+=/;
const ADDRESS = /^https?:\/\//i;

/**
 * Rewrites each word after `mcp add ... --args` as `--args=WORD`, since commander would take `-y` or `-V` for ours.
 * Only a long flag that `mcp add` has ends the list. A command that follows the name with no `--` starts such a list
 * too, and the list of `--env` ends with its pairs, so that the name can come after it.
 */
export function bindServerArgs(args: readonly string[], add: Command): string[] {
  const start = args.indexOf('add', args.indexOf('mcp')) + 1;
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const words = args.slice(start, end);
  const ours = ['--help', '--config', ...add.options.map((option) => option.long)];
  const hasProgram = words.some((word) => /^--(?:command|preset)(?:=|$)/.test(word));
  const bound = args.slice(0, start);
  let list: '--args' | '--env' | undefined;
  let isNamed = false;
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [flag] = word.split('=');
    if (ours.includes(flag) || (list !== '--args' && word.startsWith('-'))) {
      const option = add.options.find(({ long, short }) => flag === long || flag === short);
      const name = option?.long ?? flag;
      list = name === '--args' || name === '--env' ? name : undefined;
      if (word === '--args') continue;
      const value = word === flag && (option?.required || name === '--config') ? words.shift() : undefined;
      bound.push(value === undefined ? word : `${name}=${value}`);
    } else if (list === '--args' || (list === '--env' && PAIR.test(word))) {
      bound.push(`${list}=${word}`);
    } else {
      list = isNamed && !hasProgram && !ADDRESS.test(word) ? '--args' : undefined;
      bound.push(list ? `--command=${word}` : word);
      isNamed = true;
    }
  }
  return [...bound, ...args.slice(end)];
}
