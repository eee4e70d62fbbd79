// A shell's variables and folder, and the builtins that change them.
import { readOptions } from '../arguments.js';
import { locate } from '../locations.js';
import { among, type Call, derivedFrom, UNKNOWN } from '../run.js';

/** The variables of one shell. The working folder is the variable `PWD`. */
export class Scope {
  readonly #values = new Map<string, string>();
  readonly #parent: Scope | undefined;

  constructor(parent?: Scope) {
    this.#parent = parent;
  }

  get cwd(): string {
    return this.get('PWD');
  }

  get(name: string): string {
    return this.#values.get(name) ?? this.#parent?.get(name) ?? UNKNOWN;
  }

  set(name: string, value: string): void {
    this.#values.set(name, value);
  }

  /** Sets `$1` to `$9`, `$@` and `$*`. */
  setParameters(values: readonly string[]): void {
    for (let at = 0; at < 9; at++) this.set(String(at + 1), values[at] ?? UNKNOWN);
    for (const all of ['@', '*']) this.set(all, values.length > 0 ? values.join(' ') : UNKNOWN);
  }

  /** Takes in a branch that may or may not have run: what it changed is no longer known. Says whether anything was. */
  join(branch: Scope): boolean {
    let lost = false;
    for (const [name, value] of branch.#values) {
      const before = this.get(name);
      if (before === value) continue;
      lost ||= before !== UNKNOWN;
      // What guards a folder guards those inside it, so the inner one can stand for both: `mkdir a && cd a`.
      this.set(name, name === 'PWD' && value.startsWith(`${before}/`) ? value : UNKNOWN);
    }
    return lost;
  }
}

export const ASSIGNMENT = /^[A-Za-z_]\w*\+?=/;

export function assign(word: string, scope: Scope): void {
  const [start] = ASSIGNMENT.exec(word) ?? [];
  if (start === undefined) return;
  const name = start.replace(/\+?=/, '');
  scope.set(name, (start.endsWith('+=') ? scope.get(name) : '') + word.slice(start.length));
}

/** Does to `scope` what a builtin does to the shell's folder and variables. */
export function applyBuiltin({ program, args, stdin }: Call, scope: Scope): void {
  if (among(program, 'cd pushd popd')) {
    const [target = program === 'cd' ? scope.get('HOME') : UNKNOWN] = readOptions(args).operands;
    const folder = target === '-' ? scope.get('OLDPWD') : locate(target, scope.cwd);
    scope.set('OLDPWD', scope.cwd);
    scope.set('PWD', folder);
  } else if (among(program, 'export declare typeset local readonly')) {
    // `-n` makes a name stand for another variable.
    for (const arg of args) assign(args[0] === '-n' ? arg.replace(/=.*/s, `=${UNKNOWN}`) : arg, scope);
  } else if (program === 'unset') {
    for (const name of args) scope.set(name, name === 'IFS' ? UNKNOWN : '');
  } else if (among(program, 'read mapfile readarray getopts') || (program === 'printf' && args[0] === '-v')) {
    for (const name of args) scope.set(name, derivedFrom(stdin));
  } else if (program === 'shift') {
    scope.setParameters([]);
  } else if (program === 'set' && args.includes('--')) {
    scope.setParameters(args.slice(args.indexOf('--') + 1));
  }
}
