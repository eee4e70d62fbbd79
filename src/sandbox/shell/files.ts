import { within } from '../../lib/deadline.js';
import { PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import { createQueue } from '../../lib/queue.js';
import { oneLine, printable } from '../../lib/text.js';
import type { Child, Executor, FileFacts, FileKind, Files, FolderEntry } from '../../types/executor.js';
import { ifAbsent } from '../files.js';
import { runProgram } from '../run.js';
import { DEFINE_NEWLINE, quoteAll } from './quote.js';

type Reply = { ok: boolean; bytes: Buffer };

const LIMIT_MS = 120_000;
const MAX_REPLY_BYTES = 64 << 20;
/** In the C locale, the words of a refusal are the same everywhere. They are all that a shell gets to see of it. */
const PLAIN = { command: 'sh', env: { LC_ALL: 'C' }, cwd: '/' };
const FAULTS: readonly (readonly [RegExp, string])[] = [
  [/Not a regular file$/, 'not_a_file'],
  [/(?:No such file(?: or directory)?|Directory nonexistent)$/, 'ENOENT'],
  [/Not a directory$/, 'ENOTDIR'],
  [/Permission denied$/, 'EACCES'],
  [/Operation not permitted$/, 'EPERM'],
  [/Read-only file system$/, 'EROFS'],
  [/No space left on device$/, 'ENOSPC'],
  [/(?:levels of symbolic links|Symbolic link loop)$/, 'ELOOP'],
  [/name too long$/, 'ENAMETOOLONG'],
  [/File exists$/, 'EEXIST'],
];
const KINDS_BY_MODE: Readonly<Record<number, FileKind>> = { 4: 'folder', 8: 'file', 10: 'link' };
const KINDS: readonly FileKind[] = ['file', 'folder', 'link', 'special'];

/** Files as an executor's own programs see them, so that whatever confines those confines the file tools too. */
export function shellFiles(spawn: Executor['spawn'], title: string): Files {
  const ask = keepReader(spawn, title);
  return {
    resolve: async (path) => (await ask('resolve', path)).toString(),
    facts: (path) => ask('facts', path).then(parseFacts, ifAbsent),
    list: async (folder) => parseEntries(await ask('list', folder)),
    read: async (path, maxBytes, start = 0) =>
      (await ask('bytes', path, String(Math.max(maxBytes, 1)), String(start))).subarray(0, maxBytes),
    async remove(path) {
      await ask('remove', path);
    },
    async write(path, input, mode) {
      const words = [path, String(input.length), `.postern-${newId()}.tmp`, mode?.toString(8) ?? ''];
      const request = { ...PLAIN, args: ['-c', WRITER, 'sh', ...words] };
      const { code, stderr } = await runProgram({ spawn }, request, { timeoutMs: LIMIT_MS, input });
      if (code !== 0) throw fault(path, stderr);
    },
  };
}

/** One shell answers in turn, since a start for each question would take up to a third of a second. */
function keepReader(
  spawn: Executor['spawn'],
  title: string,
): (verb: string, path: string, ...more: string[]) => Promise<Buffer> {
  const inTurn = createQueue();
  let shell: Child | undefined;
  return (verb, path, ...more) =>
    inTurn(async () => {
      if (!shell || shell.stdout.closed) {
        shell = await spawn({ ...PLAIN, args: [] });
        shell.stderr.resume();
        shell.stdout.resume();
        shell.stdin.write(READERS);
      }
      const reply = await within(exchange(shell, `${verb} ${quoteAll([path, ...more])}`), LIMIT_MS);
      if (reply?.ok) return reply.bytes;
      if (reply) throw fault(path, reply.bytes.toString());
      await shell.stop(0);
      shell = undefined;
      throw new PosternError('backend_unavailable', `${title} gave no usable answer about ${path}. Try again.`);
    });
}

/** Undefined if the shell ends first or says too much. */
function exchange({ stdin, stdout }: Child, line: string): Promise<Reply | undefined> {
  const mark = newId();
  stdin.write(`${line} 2>&1 && printf ${mark}+ || printf ${mark}-\n`);
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let [size, tail] = [0, ''];
    const finish = (reply?: Reply): void => {
      stdout.off('data', take).off('close', gone);
      resolve(reply);
    };
    const gone = (): void => finish();
    const take = (chunk: Buffer): void => {
      chunks.push(chunk);
      size += chunk.length;
      tail = (tail + chunk.subarray(-mark.length - 1).toString('latin1')).slice(-mark.length - 1);
      if (tail.slice(0, -1) === mark)
        finish({ ok: tail.endsWith('+'), bytes: Buffer.concat(chunks, size - tail.length) });
      else if (size > MAX_REPLY_BYTES) finish();
    };
    stdout.on('data', take).once('close', gone);
  });
}

function fault(path: string, said: string): PosternError {
  const words = said.trim();
  const code = FAULTS.find(([pattern]) => pattern.test(words))?.[1] ?? 'file_unusable';
  return new PosternError(code, `Cannot use ${path}: ${oneLine(printable(words), 300) || 'no answer came'}.`);
}

function parseFacts(reply: Buffer): FileFacts {
  const [hex = '', size, seconds, links, inode] = reply.toString().trim().split(' ');
  const mode = Number.parseInt(hex, 16);
  const kind = KINDS_BY_MODE[mode >> 12] ?? 'special';
  const facts = { kind, size: Number(size), mode: mode & 0o7777, modifiedMs: Number(seconds) * 1000 };
  return kind === 'file' && Number(links) > 1 ? { ...facts, links: Number(links), inode } : facts;
}

function parseEntries(reply: Buffer): FolderEntry[] {
  return reply
    .toString()
    .split('\0')
    .flatMap((entry) => {
      const [word, name] = entry.split('/');
      const kind = KINDS.find((known) => known === word);
      return kind && name ? [{ name, kind }] : [];
    });
}

/** Functions that read. They work with the utilities of GNU, BusyBox and BSD, and start as few of them as they can. */
const READERS = `
${DEFINE_NEWLINE}
fail() { echo "$1"; return 1; }
resolve() {
  todo=$1 at= links=0
  while [ -n "$todo" ]; do
    part=\${todo%%/*}
    case $todo in */*) todo=\${todo#*/} ;; *) todo= ;; esac
    case $part in ''|.) continue ;; ..) at=\${at%/*}; continue ;; esac
    [ -L "$at/$part" ] || { at=$at/$part; continue; }
    links=$((links + 1))
    [ $links -le 40 ] || { fail 'Too many levels of symbolic links'; return; }
    target=$(readlink -n "$at/$part" && echo x) || return
    case $target in /*) at= ;; esac
    todo=\${target%x}/$todo
  done
  printf %s "\${at:-/}"
}
if stat -c %f / >/dev/null 2>&1; then facts() { stat -c '%f %s %Y %h %d:%i' "$1"; }; else facts() { stat -f '%Xp %z %m %l %d:%i' "$1"; }; fi
list() {
  [ -d "$1" ] && [ -r "$1" ] || { ls "$1/"; return 1; }
  for path in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -L "$path" ]; then kind=link; elif [ -f "$path" ]; then kind=file; elif [ -d "$path" ]; then kind=folder
    elif [ -e "$path" ]; then kind=special; else continue; fi
    printf '%s/%s\\000' $kind "\${path##*/}"
  done
}
bytes() {
  if [ -L "$1" ]; then fail 'Too many levels of symbolic links'
  elif [ -e "$1" ] && ! [ -f "$1" ]; then fail 'Not a regular file'
  elif [ "$3" = 0 ] || ! [ -r "$1" ]; then head -c "$2" "$1"
  else tail -c "+$(($3 + 1))" "$1" 2>/dev/null | head -c "$2"; fi
}
remove() { if [ -d "$1" ] && ! [ -L "$1" ]; then rmdir "$1"; else rm "$1" </dev/null; fi; }
`;

/**
 * Takes a path, a size, a name for the draft and perhaps a mode, and the content as its input. Nothing is replaced
 * until all of it has arrived. A file that cannot be swapped, such as a mount point or one with other hard links, is
 * written over.
 */
const WRITER = `
file=$1 draft=\${1%/*}/$3
if [ -L "$file" ] || { [ -e "$file" ] && ! [ -f "$file" ]; }; then echo 'Not a regular file' >&2; exit 1; fi
trap 'rm -f "$draft"' EXIT
swap=true
if [ -e "$file" ]; then
  true >>"$file" || exit
  cp -p "$file" "$draft" 2>/dev/null || { rm -f "$draft"; draft=$(mktemp) swap=false; }
  (set -f; set -- $(ls -ld "$file"); [ "$2" = 1 ]) || swap=false
else
  mkdir -p "\${file%/*}/" && true >"$draft" || exit
  [ -z "$4" ] || chmod "$4" "$draft" || exit
fi
cat >"$draft" || exit
[ $(wc -c <"$draft") -eq "$2" ] || { echo 'Only a part of the content arrived' >&2; exit 1; }
{ $swap && mv -f "$draft" "$file" 2>/dev/null; } || cat "$draft" >"$file"
`;
