// pnpm and uv install a package as hard links into the user's cache, which a write in the project would then change.
// Before anything may write there, each such file is replaced by a copy of itself.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { oneLine, printable } from '../../lib/text.js';
import type { Executor } from '../../types/executor.js';
import { runProgram } from '../run.js';
import { findPerl } from './linux.js';
import { readSmall } from './outside.js';
import { factsOf, namesIn } from './view.js';

const LIMIT_MS = 600_000;

/** It runs in the sandbox, so no link that a command has made can lead it anywhere else. */
const COPY = String.raw`
while (defined(my $path = pop @ARGV)) {
  my (undef, undef, $mode, $links, undef, undef, undef, undef, $used, $modified) = lstat $path or next;
  if (-d _) {
    opendir my $folder, $path or next;
    push @ARGV, map { "$path/$_" } grep { !/^\.\.?\z/ } readdir $folder;
  } elsif (-f _ and $links > 1 and (-o _ or -w _)) {
    my $copy = $path =~ s{[^/]+\z}{.postern-copy-$$}r;
    unlink $copy;
    open my $from, '<', $path and open my $to, '>', $copy or die "$path: $!\n";
    while (read($from, my $bytes, 1 << 20) // die "$path: $!\n") { print $to $bytes or die "$path: $!\n" }
    close $to and chmod $mode & 0777, $copy and utime $used, $modified, $copy and rename $copy, $path or die "$path: $!\n";
  }
}`;

/** `record` is a file that no command can write. It spares later conversations the walk. */
export function hardLinkBreaker(
  sandbox: Pick<Executor, 'spawn'>,
  record: string,
): (roots: readonly string[]) => Promise<void> {
  let done = readSmall(record);
  return async (roots) => {
    const folders = roots.flatMap(packageFolders).filter((path) => factsOf(path)?.isDirectory());
    // An install changes the time of its folder, which no command can set back.
    const state = JSON.stringify(folders.map((path) => [path, factsOf(path)?.ctimeMs]));
    if (folders.length === 0 || state === done) return;
    const request = { command: findPerl(), args: ['-e', COPY, '--', ...folders], env: {}, cwd: '/' };
    const { code, stderr } = await runProgram(sandbox, request, { timeoutMs: LIMIT_MS });
    if (code !== 0) {
      const why = oneLine(printable(stderr), 300) || 'it took too long';
      const message = `The project's packages share their files with your own cache, and copying them failed (${why}), so nothing was run. Free some space, or install them again.`;
      throw new PosternError('backend_unavailable', message);
    }
    done = state;
    writeFileSync(record, state);
  };
}

function packageFolders(root: string): string[] {
  const libraries = ['.venv/lib', 'venv/lib'].map((name) => join(root, name)).filter(factsOf);
  const python = libraries.flatMap((folder) => namesIn(folder).map((name) => join(folder, name, 'site-packages')));
  return [join(root, 'node_modules/.pnpm'), ...python];
}
