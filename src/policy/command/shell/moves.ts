// Finds the moves and copies of a line that put several files under one name, so that only the last is left.
import { posix } from 'node:path';
import { hasForm, readOptions } from '../arguments.js';
import { transferOf } from '../files.js';
import { hasGlob, locate } from '../locations.js';
import { among, type Call, isKnown, UNKNOWN } from '../run.js';

/** Whether a path is a folder now, where the caller can tell. */
export type IsFolder = (path: string) => boolean;

const FEEDERS = 'find fd fdfind xargs parallel';
const ELSEWHERE = 'ssh docker podman nerdctl docker-compose kubectl oc chroot wsl';

function varies(path: string): boolean {
  return hasGlob(path) || !isKnown(path);
}

export class Moves {
  readonly #isFolder: IsFolder;
  /** The paths that the line has made folders, or has moved away. */
  readonly #folders = new Map<string, boolean>();
  /** The file that each name was last given to. */
  readonly #sources = new Map<string, string>();
  #searchIsFlat = false;

  constructor(isFolder: IsFolder) {
    this.#isFolder = isFolder;
  }

  /** Takes in each call of the line in turn, and says whether it overwrites what an earlier pass or call put there. */
  collapses(call: Call, via: readonly string[], inLoop: boolean): boolean {
    const { program, args, cwd } = call;
    if (program === 'find') this.#searchIsFlat = args[args.indexOf('-maxdepth') + 1] === '1';
    if (program === 'mkdir') {
      for (const folder of readOptions(args, '-m --mode').operands) this.#folders.set(locate(folder, cwd), true);
    }
    if (!among(program, 'mv cp install')) return false;
    const transfer = transferOf(call);
    const target = locate(transfer.target, cwd);
    // In `find | while read`, a name that is not known is one of those found.
    const [found] = inLoop && call.stdin?.includes('/**/') ? call.stdin.split('\n', 1) : [];
    const sources = transfer.sources.map((source) => locate(source === UNKNOWN ? (found ?? source) : source, cwd));
    const repeats = inLoop || via.some((launcher) => among(launcher, FEEDERS));
    const isHere = !via.some((launcher) => among(launcher, ELSEWHERE));
    // With a slash, `-t` or several sources, the program fails where there is no such folder.
    const intoFolder =
      transfer.intoFolder ||
      /(?:^|\/)\.{0,2}$/.test(transfer.target) ||
      sources.length > 1 ||
      (this.#folders.get(target) ?? (isHere && !varies(target) && this.#isFolder(target)));
    const keepsOld = hasForm(call, `${program} -n|-i|-b|--no-clobber|--interactive|--backup|--parents`);

    const clashes = sources.map((source) => {
      const name = intoFolder ? posix.join(target, posix.basename(source)) : target;
      const earlier = this.#sources.get(name);
      this.#sources.set(name, source);
      if (program === 'mv') {
        this.#sources.delete(source);
        this.#folders.set(source, false);
      }
      if (keepsOld || varies(target)) return false;
      // One copy after another over the same file is a way to switch settings, and loses no original.
      if (earlier !== undefined && earlier !== source && !varies(name)) return repeats || program === 'mv';
      return repeats && (intoFolder ? this.#flattens(program, source) : varies(source));
    });
    return clashes.includes(true);
  }

  /** Files from several folders may share a name. A copy leaves them where they were, so it counts only if they must. */
  #flattens(program: string, source: string): boolean {
    const folder = posix.dirname(source);
    if (!hasGlob(this.#searchIsFlat ? folder.replace('/**', '') : folder)) return false;
    return program === 'mv' || !varies(posix.basename(source));
  }
}
