// Changes what a running Linux sandbox sees, from outside it, so that nothing inside ever has the right to mount.
import type { Executor } from '../../types/executor.js';
import { runProgram } from '../run.js';
import { defineSystemCalls } from './launcher-script.js';
import { covers, type Rule } from './view.js';

const LIMIT_MS = 10_000;

/**
 * Takes a process and rules, outermost first. It builds their tree in a mount namespace of its own and moves that into
 * the sandbox whole, so no command sees a folder before the covers in it. No link is followed on either side.
 * The calls are open_tree (428), move_mount (429), fsopen to fsmount (430-432), openat2 (437) and mount_setattr (442).
 */
const MOUNT = String.raw`
my ($pid, @rules) = @ARGV;
my ($HERE, $NO_PATH, $RECURSIVE, $READ_ONLY, $NO_SUID_OR_DEVICES) = (-100, 0x1000, 0x8000, 1, 6);
sub call { my ($number, @words) = @_; my $result = syscall $number, @words; $result >= 0 or die "$number: $!\n"; $result }
sub find { call(437, $HERE, $_[0], join('', map { wide($_) } 010000000, 0, 4), 24) }
sub wide { unpack('C', pack 'L', 1) ? pack('L2', $_[0], 0) : pack('L2', 0, $_[0]) }
sub copy { call(428, $_[0], '', 1 | $NO_PATH | $RECURSIVE) }
sub flags { call(442, $_[0], '', $NO_PATH | $_[1], join('', map { wide($_) } $_[2], $_[3], 0, 0), 32) }
sub attach { call(429, $_[0], '', $_[1], '', 0x44) }
sub handle { open(my $handle, '<&=', $_[0]) or die "$!\n"; $handle }
sub source {
  my ($path, $access, $isFolder) = @_;
  my $tree;
  if ($access eq 'hidden' and $isFolder) {
    my $system = call(430, 'tmpfs', 0);
    call(431, $system, 6, 0, 0, 0);
    $tree = call(432, $system, 0, 0);
  } else { $tree = copy(find($access eq 'hidden' ? '/dev/null' : $path)) }
  flags($tree, $RECURSIVE, $NO_SUID_OR_DEVICES | ($access eq 'write' ? 0 : $READ_ONLY), 0);
  [$tree, $path];
}
sub make {
  my ($path, $isFolder) = @_;
  my $found = eval { find($path) };
  return $found if defined $found;
  my ($parent, $name) = $path =~ m{^(.*)/([^/]+)\z}s or die "no root\n";
  my $writable = copy(make($parent || '/', 1));
  flags($writable, 0, 0, $READ_ONLY);
  my $folder = handle($writable);
  chdir $folder and ($isFolder ? mkdir "./$name" : sysopen my $file, "./$name", 0301) or die "$path: $!\n";
  find($path);
}
open(my $mounts, '<', "/proc/$pid/ns/mnt") or die "$!\n";
call($SETNS, 0 + (ioctl($mounts, 0xb701, 0) or die "$!\n"), 0x10000000);
call($UNSHARE, 0x20000);
my ($top, undef, $isFolder) = @rules;
my @sources;
push @sources, source(splice @rules, 0, 3) while @rules;
attach($_->[0], find($_->[1])) for @sources;
my $tree = copy(find($top));
call($SETNS, fileno $mounts, 0x20000);
attach($tree, make($top, $isFolder));`;

/** Mounts `top` with all the rules below it. False where that cannot be done, as before Linux 5.12. */
export async function mountLive(
  local: Pick<Executor, 'spawn'>,
  { perl, pid }: { perl: string; pid: number },
  top: string,
  rules: readonly Rule[],
): Promise<boolean> {
  const below = rules.filter(({ path }) => covers(top, path));
  const words = below.flatMap(({ path, access, isFolder }) => [path, access, isFolder ? '1' : '0']);
  const request = { command: perl, args: ['-e', defineSystemCalls() + MOUNT, '--', String(pid), ...words] };
  return (await runProgram(local, { ...request, env: {}, cwd: '/' }, { timeoutMs: LIMIT_MS })).code === 0;
}
