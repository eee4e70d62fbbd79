import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import type { SpawnRequest } from '../../types/executor.js';
import { realPath } from './view.js';

const SCRIPTS = ['.js', '.mjs', '.cjs', '.ts', '.mts', '.py'];
const FIRST_LINE_BYTES = 256;

/**
 * What a server has to read in order to start: its program and that one's interpreter, the script that it is given,
 * and the packages that Node would find from there. The folder of a script is left out, since it may hold anything.
 * Names are checked with links resolved, so that a link cannot pass off a key as code.
 */
export function codeOf({ command, args, cwd }: SpawnRequest): string[] {
  const operand = args.find((arg) => !arg.startsWith('-'));
  const script = operand === undefined ? [] : [resolve(cwd, operand)].filter(isScript);
  const packages = [command, ...script].filter(isScript).flatMap((file) => packagesFor(realPath(file) ?? file));
  return [command, ...interpreterOf(command), ...script, ...packages];
}

function isScript(path: string): boolean {
  const real = realPath(path);
  return real !== undefined && SCRIPTS.includes(extname(real)) && statSync(real).isFile();
}

function packagesFor(file: string): string[] {
  const folder = dirname(file);
  if (folder === file || extname(file) === '.py') return [];
  const here = ['node_modules', 'package.json'].filter((name) => basename(realPath(join(folder, name)) ?? '') === name);
  return [...here.map((name) => join(folder, name)), ...packagesFor(folder)];
}

/** A virtualenv's scripts name its Python, which is a link to an installation elsewhere. */
function interpreterOf(program: string): string[] {
  const start = Buffer.alloc(FIRST_LINE_BYTES);
  try {
    const file = openSync(program, 'r');
    try {
      readSync(file, start);
    } finally {
      closeSync(file);
    }
  } catch {
    return [];
  }
  const named = /^#! *(\/[^\s\0]+)/.exec(start.toString())?.[1];
  return named && basename(dirname(realPath(named) ?? '')) === 'bin' ? [named] : [];
}
