// Follows a shell line, without running it, to every program that it would start.
import { posix } from 'node:path';
import type { AndOr, Command, CommandArgument, For, Pipeline, Redirection, SyntaxNode } from 'unbash';
import { forEachChild, parse } from 'unbash';
import type { KnownPaths } from '../../../types/findings.js';
import { COPIERS, transferOf } from '../files.js';
import { Budget } from '../limits.js';
import { encloses, locate, shellPath } from '../locations.js';
import {
  among,
  type Call,
  type Code,
  derivedFrom,
  FOREIGN,
  OWN_PROCESS,
  programOf,
  type Redirect,
  type Run,
  UNKNOWN,
} from '../run.js';
import { DEFAULT_SEPARATORS, type Expansion, expandQuoted, expandText, expandWord } from './expand.js';
import { codeOf, codeOfScript, shellLinesIn } from './interpreters.js';
import { launchesOf } from './launchers.js';
import { type IsFolder, Moves } from './moves.js';
import { downloadsOf, outputOf } from './output.js';
import { ASSIGNMENT, applyBuiltin, assign, Scope } from './scope.js';

export interface Trace {
  /** Every program that the line could start, on any of its branches. */
  readonly runs: readonly Run[];
  /** The first syntax error, in the line or in a script inside it. */
  readonly error: string | undefined;
  /** One command, with no operator, substitution or redirection. */
  readonly simple: boolean;
}

/** Follows a line as bash would, without running anything. Throws `OverLimit`. */
export function traceLine(text: string, cwd: string, knownPaths: KnownPaths, isFolder: IsFolder = () => false): Trace {
  const scope = new Scope();
  const home = shellPath(knownPaths.userHome);
  const known = {
    HOME: home,
    USERPROFILE: home,
    USER: posix.basename(home),
    PWD: shellPath(cwd),
    POSTERN_HOME: shellPath(knownPaths.posternHome),
    PPID: OWN_PROCESS,
    SHELL: '/bin/sh',
    TMPDIR: '/tmp',
    IFS: DEFAULT_SEPARATORS,
    RANDOM: '0',
    '!': '%%',
    $: `shell${UNKNOWN}`,
  };
  for (const [name, value] of Object.entries(known)) scope.set(name, value);
  const tracer = new Tracer(knownPaths, isFolder);
  tracer.script(text, { scope, stdin: undefined, via: [], functions: [], forked: false, loops: 0 });
  return { runs: tracer.runs, error: tracer.error, simple: tracer.statements === 1 && !tracer.compound };
}

interface Frame {
  readonly scope: Scope;
  readonly stdin: string | undefined;
  readonly via: readonly string[];
  /** The functions being run. */
  readonly functions: readonly string[];
  /** In a pipeline or the background. */
  readonly forked: boolean;
  readonly loops: number;
}

/** A `for` loop is followed value by value only while that stays cheap. */
const MOST_LOOP_VALUES = 8;
const MOST_LOOP_DEPTH = 2;

function subshell(frame: Frame): Frame {
  return { ...frame, scope: new Scope(frame.scope) };
}

/** Each method that visits something gives what that would print. */
class Tracer {
  readonly runs: Run[] = [];
  error: string | undefined;
  statements = 0;
  compound = false;
  readonly #knownPaths: KnownPaths;
  readonly #budget = new Budget();
  readonly #functions = new Map<string, SyntaxNode>();
  /** What the line has written to each file so far. */
  readonly #files = new Map<string, string>();
  readonly #executables = new Set<string>();
  /** The downloads that the line has put in a `bin` folder, from which they run by name alone. */
  readonly #installed = new Map<string, string>();
  readonly #moves: Moves;

  constructor(knownPaths: KnownPaths, isFolder: IsFolder) {
    this.#moves = new Moves(isFolder);
    this.#knownPaths = knownPaths;
  }

  script(text: string, frame: Frame): string {
    this.#budget.script(text);
    return this.#visit(parse(text), frame);
  }

  #visit(node: SyntaxNode, frame: Frame): string {
    const output = this.#budget.nested(() => this.#node(node, frame));
    this.#budget.spend(output.length >> 4);
    return output;
  }

  #node(node: SyntaxNode, frame: Frame): string {
    this.compound ||= frame.via.length === 0 && /^(?:Pipeline|AndOr|CompoundList|Redirected)$/.test(node.type);
    switch (node.type) {
      case 'Script':
        // The parser reads a substitution again at each level.
        this.#budget.spend(node.end - node.pos);
        this.error ??= node.errors?.[0]?.message;
        return this.#children(node, frame);
      case 'Statement':
        if (frame.via.length === 0) this.statements += node.background ? 2 : 1;
        return this.#visit(node.command, node.background ? { ...subshell(frame), forked: true } : frame);
      case 'Command':
        return this.#command(node, frame);
      case 'Pipeline':
        return this.#pipeline(node, frame);
      case 'AndOr':
        return this.#andOr(node, frame);
      case 'For':
        return this.#for(node, frame);
      case 'While':
      case 'ArithmeticFor':
      case 'Select':
        return this.#repeat(node, frame);
      case 'If':
      case 'Case':
        return this.#branches(node, frame);
      case 'Function':
        this.#functions.set(node.name.value, node.body);
        this.#call(node.name.value, [], subshell(frame));
        return '';
      case 'Redirected': {
        const { redirects, stdin } = this.#redirects(node.redirects, frame);
        this.#record(['{'], frame, redirects);
        return this.#save(this.#visit(node.command, { ...frame, stdin }), redirects, frame.scope.cwd);
      }
      case 'Subshell':
      case 'Coproc':
      case 'CommandExpansion':
        return this.#children(node, subshell(frame));
      case 'ProcessSubstitution':
        return this.#children(node, { ...subshell(frame), stdin: node.operator === '>' ? UNKNOWN : frame.stdin });
      default:
        return this.#children(node, frame);
    }
  }

  #children(node: SyntaxNode, frame: Frame): string {
    let output = '';
    forEachChild(node, (child) => {
      output += this.#visit(child, frame);
    });
    return output;
  }

  #pipeline(node: Pipeline, frame: Frame): string {
    if (node.commands.length < 2) return this.#children(node, frame);
    let stdin = frame.stdin;
    for (const command of node.commands) stdin = this.#visit(command, { ...subshell(frame), stdin, forked: true });
    return stdin ?? '';
  }

  /** A command after `&&` sees what those before it did; one after `||`, or after the list, cannot be sure. */
  #andOr(node: AndOr, frame: Frame): string {
    let output = '';
    let branch = subshell(frame);
    node.commands.forEach((command, at) => {
      if (node.operators[at - 1] === '||') {
        frame.scope.join(branch.scope);
        branch = subshell(frame);
      }
      output += this.#visit(command, at === 0 ? frame : branch);
    });
    frame.scope.join(branch.scope);
    return output;
  }

  #branches(node: SyntaxNode, frame: Frame): string {
    const scopes: Scope[] = [];
    let output = '';
    forEachChild(node, (child) => {
      const branch = node.type === 'If' && child === node.clause ? frame : subshell(frame);
      output += this.#visit(child, branch);
      if (branch !== frame) scopes.push(branch.scope);
    });
    for (const scope of scopes) frame.scope.join(scope);
    return output;
  }

  #for(node: For, frame: Frame): string {
    const values = node.wordlist?.flatMap((word) => expandWord(word, this.#expansion(frame))) ?? [];
    const followed = values.length > 0 && values.length <= MOST_LOOP_VALUES && frame.loops < MOST_LOOP_DEPTH;
    const outputs = (followed ? values : [UNKNOWN]).map((value) => {
      frame.scope.set(node.name.value, value);
      return this.#repeat(node.body, frame);
    });
    return outputs.join('');
  }

  /** A loop that changes a known value is followed a second time, with that value unknown. */
  #repeat(node: SyntaxNode, frame: Frame): string {
    const pass = { ...subshell(frame), loops: frame.loops + 1, forked: false };
    const output = this.#children(node, pass);
    if (frame.scope.join(pass.scope)) this.#children(node, { ...pass, scope: new Scope(frame.scope) });
    return output;
  }

  #call(name: string, args: readonly string[], frame: Frame): string {
    const body = this.#functions.get(name);
    if (!body || frame.functions.includes(name)) return UNKNOWN;
    const inner = { ...subshell(frame), functions: [...frame.functions, name], forked: false };
    inner.scope.setParameters(args);
    const output = this.#visit(body, inner);
    frame.scope.join(inner.scope);
    return output;
  }

  #expansion(frame: Frame): Expansion {
    return { scope: frame.scope, budget: this.#budget, splits: true, visit: (node) => this.#visit(node, frame) };
  }

  #command(node: Command, frame: Frame): string {
    const context = this.#expansion(frame);
    const words = [...node.prefix, ...(node.name ? [node.name] : []), ...node.args].flatMap((item) =>
      item.type === 'Word' || item.type === 'Assignment' ? this.#words(item, context) : [],
    );
    const { redirects, stdin } = this.#redirects(node.redirects, frame);
    this.compound ||= frame.via.length === 0 && node.redirects.length > 0;
    return this.#save(this.#start(words, { ...frame, stdin }, redirects), redirects, frame.scope.cwd);
  }

  #words(item: CommandArgument, context: Expansion): string[] {
    if (item.type === 'Word') return expandWord(item, context);
    if (item.value.type === 'Word' && !item.index) {
      return [`${item.name}${item.append ? '+' : ''}=${expandText(item.value, context)}`];
    }
    context.visit(item);
    return [`${item.name}=${UNKNOWN}`];
  }

  #redirects(nodes: readonly Redirection[], frame: Frame): { redirects: Redirect[]; stdin: string | undefined } {
    const context = this.#expansion(frame);
    const redirects: Redirect[] = [];
    let stdin = frame.stdin;
    for (const node of nodes) {
      if (node.type === 'HereDoc') {
        stdin = node.body.parts ? expandQuoted(node.body.parts, context) : node.body.text;
        continue;
      }
      const target = node.target ? expandText(node.target, context) : '';
      if (node.type === 'HereString') stdin = target;
      else if (node.operator.endsWith('&') && /^\d*-?$/.test(target)) continue;
      else if (node.operator === '<') {
        redirects.push({ mode: 'read', target });
        stdin = this.#contents(target, frame.scope.cwd);
      } else redirects.push({ mode: /(?:>>|<>)$/.test(node.operator) ? 'append' : 'write', target });
    }
    return { redirects, stdin };
  }

  #contents(file: string, cwd: string): string | undefined {
    // A process substitution expands to this prefix and what its commands print.
    const text = file.startsWith('/dev/fd/') ? file.slice('/dev/fd/'.length) : this.#files.get(locate(file, cwd));
    this.#budget.spend(text?.length ?? 0);
    return text;
  }

  #write(path: string, text: string): void {
    this.#files.set(path, text);
    if (/\/s?bin\/[^/]+$/.test(path) && text.includes(FOREIGN)) this.#installed.set(posix.basename(path), text);
  }

  #save(output: string, redirects: readonly Redirect[], cwd: string): string {
    for (const { mode, target } of redirects) {
      const path = locate(target, cwd);
      if (mode === 'read' || path.startsWith('/dev/')) continue;
      this.#write(path, (mode === 'append' ? (this.#files.get(path) ?? '') : '') + output);
    }
    return output;
  }

  #start(words: readonly string[], frame: Frame, redirects: readonly Redirect[] = []): string {
    const run = this.#record(words, frame, redirects);
    if (run.name === '') for (const word of run.assignments) assign(word, frame.scope);
    // The function may have been unset, or defined in another shell, so the program of that name is followed too.
    const fromFunction = this.#functions.has(run.name) ? this.#call(run.name, run.args, frame) : undefined;
    applyBuiltin(run, frame.scope);
    this.#noteFiles(run);
    const output = this.#follow(run, frame);
    return fromFunction !== undefined && output === UNKNOWN ? fromFunction : output;
  }

  #follow(run: Run, frame: Frame): string {
    const inner = { ...frame, via: [...frame.via, run.program] };
    if (run.code) return this.#execute(run, run.code, inner);
    const launches = launchesOf(run, shellPath(this.#knownPaths.userHome)).filter((launch) => launch.words.length > 0);
    if (launches.length === 0) return outputOf(run, (file) => this.#contents(file, run.cwd), this.#knownPaths.project);
    const outputs = launches.map(({ words: launched, cwd }) => {
      const child = among(run.program, 'builtin command') ? inner : subshell(inner);
      if (cwd !== undefined) child.scope.set('PWD', cwd);
      for (const word of run.assignments) assign(word, child.scope);
      return this.#budget.nested(() => this.#start(launched, child));
    });
    return outputs.join('');
  }

  #record(words: readonly string[], frame: Frame, redirects: readonly Redirect[]): Run {
    const first = words.findIndex((word) => !ASSIGNMENT.test(word));
    const [name = '', ...args] = first < 0 ? [] : words.slice(first);
    const { cwd } = frame.scope;
    this.#budget.command([...words, ...redirects.map(({ target }) => target)], cwd);
    this.#budget.spend(frame.stdin?.length ?? 0);
    const call: Call = { program: programOf(name), args, cwd, stdin: frame.stdin };
    const script = name.includes('/') ? this.#contents(name, cwd) : undefined;
    const run: Run = {
      ...call,
      name,
      via: frame.via,
      assignments: first < 0 ? words : words.slice(0, first),
      redirects,
      code: script === undefined ? codeOf(call, (file) => this.#contents(file, cwd)) : codeOfScript(script),
      madeExecutable: name.includes('/') && this.#executables.has(locate(name, cwd)),
      multiplies: args.length === 0 && frame.forked && frame.functions.includes(name),
      collapses: this.#moves.collapses(call, frame.via, frame.loops > 0),
    };
    this.runs.push(run);
    // The name may as well mean the usual program, so that is judged too.
    const download = this.#installed.get(name);
    if (download !== undefined) this.runs.push({ ...run, code: codeOfScript(download) });
    return run;
  }

  #noteFiles(run: Run): void {
    const paths = (files: readonly string[]): string[] => files.map((file) => locate(file, run.cwd));
    for (const path of paths(downloadsOf(run))) this.#write(path, FOREIGN);
    if (among(run.program, COPIERS)) this.#carry(run);
    if (run.program === 'tee') for (const path of paths(run.args)) this.#write(path, run.stdin ?? UNKNOWN);
    if (run.program === 'chmod' && run.args.some((arg) => /^(?:[ugoa]{0,4}\+[rw]{0,2}x|0?7\d\d$)/.test(arg))) {
      for (const path of paths(run.args)) this.#executables.add(path);
    }
  }

  /** What is known of a file goes with it, also where it is moved by a glob or with its folder. */
  #carry(run: Run): void {
    const { sources, target } = transferOf(run);
    const to = locate(target, run.cwd);
    for (const source of sources.map((word) => locate(word, run.cwd))) {
      const depth = source.split('/').length;
      for (const path of new Set([...this.#files.keys(), ...this.#executables])) {
        this.#budget.spend(path.length + source.length + to.length);
        if (!encloses(source, path)) continue;
        const text = this.#files.get(path);
        // The target may be the new name, or a folder in which the old name is kept.
        for (const kept of [depth, depth - 1]) {
          const copy = posix.join(to, ...path.split('/').slice(kept));
          // The copy may fail or be skipped, so what was there still counts.
          const both = [this.#files.get(copy), text].filter((part) => part !== undefined).join('\n');
          this.#budget.spend(both.length);
          if (text !== undefined) this.#write(copy, both);
          if (this.#executables.has(path)) this.#executables.add(copy);
        }
      }
    }
  }

  #execute(run: Run, code: Code, frame: Frame): string {
    const sameShell = among(run.program, 'eval source .');
    const inner = { ...(sameShell ? frame : subshell(frame)), stdin: code.text === run.stdin ? undefined : run.stdin };
    for (const word of run.assignments) assign(word, inner.scope);
    if (code.parameters) {
      inner.scope.set('0', code.parameters[0] ?? 'sh');
      inner.scope.setParameters(code.parameters.slice(1));
    }
    if (code.language === 'shell') return this.script(code.text, inner);
    // These are guesses at another language's strings, so their syntax errors say nothing about the line.
    const { error } = this;
    for (const line of shellLinesIn(code.text)) this.script(line, inner);
    this.error = error;
    return derivedFrom(run.stdin);
  }
}
