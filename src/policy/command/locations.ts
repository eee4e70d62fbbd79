// Paths as a shell spells them.
import { posix } from 'node:path';
import { matchesGlob } from '../../lib/text.js';
import { DATA_VOLUME } from '../paths.js';
import { isKnown, UNKNOWN } from './run.js';

const LONGEST_NAME = 255;
const ROOT_AGAIN = /^\/proc\/(?:(?:self|\d+)\/root|cygdrive)(?:\/|$)/;

/** A path as a POSIX shell on any system spells it. */
export function shellPath(path: string): string {
  return /^[A-Za-z]:[\\/]/.test(path) ? path.replaceAll('\\', '/') : path;
}

export function isAbsolute(path: string): boolean {
  return /^(?:\/|[A-Za-z]:[\\/])/.test(path);
}

/** An absolute path without `.` and `..`, or one that starts with an unknown part. */
export function locate(word: string, cwd: string): string {
  const given = shellPath(word);
  const path = isAbsolute(given) || /^[\ue000\ue001]/.test(given) ? given : `${cwd}/${given}`;
  if (!isKnown(path) && path.includes('/..')) return `${UNKNOWN}/${posix.basename(path)}`;
  const drive = /^[A-Za-z]:(?=\/)/.exec(path)?.[0] ?? '';
  const plain = posix.normalize(path.slice(drive.length)).replace(ROOT_AGAIN, '/').replace(DATA_VOLUME, '/');
  return drive + (plain.length > 1 && plain.endsWith('/') ? plain.slice(0, -1) : plain);
}

export function hasGlob(text: string): boolean {
  const bracket = text.indexOf('[');
  return /[*?]/.test(text) || (bracket >= 0 && text.includes(']', bracket));
}

/** Whether `path`, which may be a glob, can name `folder` or something in it. */
export function isWithin(path: string, folder: string): boolean {
  const [given, wanted] = [segments(path), segments(folder)];
  return given.length >= wanted.length && wanted.every((name, at) => canName(given[at] ?? '', name));
}

/** Whether `path`, which may be a glob, can name `target` or a folder above it. */
export function encloses(path: string, target: string): boolean {
  const [given, wanted] = [segments(path), segments(target)];
  return given.length <= wanted.length && given.every((glob, at) => canName(glob, wanted[at] ?? ''));
}

/** Letter case is ignored, as macOS and Windows ignore it. `C:/` is Git Bash's `/c/`, and `/private/etc` macOS's `/etc`. */
function segments(path: string): string[] {
  const plain = shellPath(path).toLowerCase();
  return plain
    .replace(/^([a-z]):/, '$1')
    .replace(/^\/private(?=\/(?:etc|tmp|var)(?:\/|$))/, '')
    .split('/')
    .filter(Boolean);
}

function canName(glob: string, name: string): boolean {
  if (glob === name) return true;
  if (glob === '**' || glob.length > LONGEST_NAME || !hasGlob(glob)) return false;
  return (!name.startsWith('.') || glob.startsWith('.')) && matchesGlob(glob, name);
}
