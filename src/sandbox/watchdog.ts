// Ends postern's child processes when postern itself is killed.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { closeSync, existsSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { release, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';

/**
 * Keeps a list from `watch ID` and `forget ID` lines. Its input ends when postern does, however that came about.
 * It then widens the list as `liveGroups` in tree.ts does, and ends those process groups.
 */
const SCRIPT = `
trap '' HUP INT QUIT TERM
leaders=
while read -r verb id; do
  rest=
  for leader in $leaders; do [ "$leader" = "$id" ] || rest="$rest $leader"; done
  leaders=$rest
  [ "$verb" = watch ] && [ "$id" -gt 1 ] && leaders="$leaders $id"
done
[ -n "$leaders" ] || exit 0
processes() {
  if [ -r /proc/self/stat ]; then cat /proc/[0-9]*/stat; else ps -A -o pid= -o stat= -o ppid= -o pgid= -o pgid=; fi
}
widen() {
  processes | awk -v known="$*" '
    { sub(/ [(].*[)]/, ""); parent[$1] = $3; group[$1] = $4; session[$1] = $5 }
    END {
      for (n = split(known, ids); n > 0; n--) ours[ids[n]] = 1
      do {
        grew = 0
        for (pid in group)
          if (group[pid] > 1 && !(group[pid] in ours) && (session[pid] in ours || group[parent[pid]] in ours)) {
            ours[group[pid]] = grew = 1
            print group[pid]
          }
      } while (grew)
    }'
}
groups="$leaders $(widen $leaders)"
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 0.5 || sleep 1
for group in $groups $(widen $groups); do kill -s KILL -- "-$group"; done
`;

/** Run by `sh -c` with the watchdog's input as descriptor 3, so that a child is listed before its program starts. */
export const ENLIST = 'echo "watch $$" >&3; exec "$@" 3>&-';

/** A small shell process that ends postern's children when postern cannot, as after a SIGKILL. */
export interface Watchdog {
  /** Starts the watchdog if it is not running. Undefined where that fails. */
  input(): Writable | undefined;
  /** For the case that the watchdog is killed along with postern. There is none before the first `input`. */
  lifeline(): Lifeline | undefined;
  watch(leader: number): void;
  forget(leader: number): void;
  close(): void;
}

export function createWatchdog(): Watchdog {
  const leaders = new Set<number>();
  let running: ChildProcess | undefined;
  let lifeline: Lifeline | undefined;

  function start(): ChildProcess | undefined {
    lifeline ??= openLifeline();
    const child = spawn('/bin/sh', ['-c', SCRIPT, 'postern-watchdog'], {
      cwd: '/',
      env: { PATH: '/usr/bin:/bin:/run/current-system/sw/bin' },
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore', lifeline?.held ?? 'ignore'],
    });
    child.on('error', () => {});
    if (child.pid === undefined) return undefined;
    child.on('exit', (_code, signal) => {
      if (running === child) running = signal === 'SIGKILL' && leaders.size > 0 ? start() : undefined;
    });
    child.stdin?.on('error', () => {});
    child.unref();
    if (child.stdin instanceof Socket) child.stdin.unref();
    for (const leader of leaders) child.stdin?.write(`watch ${leader}\n`);
    return child;
  }

  return {
    input() {
      running ??= start();
      return running?.stdin ?? undefined;
    },
    lifeline: () => lifeline,
    watch(leader) {
      leaders.add(leader);
      running?.stdin?.write(`watch ${leader}\n`);
    },
    forget(leader) {
      leaders.delete(leader);
      running?.stdin?.write(`forget ${leader}\n`);
    },
    close() {
      running?.stdin?.end();
      running = undefined;
      lifeline?.close();
      lifeline = undefined;
    },
  };
}

const PERL = '/usr/bin/perl';
/** The processors for which the numbers below are right. */
const ARCHITECTURES = ['x64', 'arm64', 'arm', 'ia32', 'riscv64'];

/**
 * Asks the kernel to kill this process group when descriptor 4 loses its last writer, and then becomes the program.
 * Neither Node nor a shell can call fcntl. The three calls are F_SETOWN, F_SETSIG with SIGKILL, and F_SETFL with O_ASYNC.
 */
const ARM = `
$^F = 4; delete $ENV{PERL_BADLANG};
open(LINE, '<&=4') and fcntl(LINE, 8, -$$) and fcntl(LINE, 10, 9) and fcntl(LINE, 4, 0x2000);
exec { $ARGV[0] } @ARGV;
print STDERR "$ARGV[0]: $!\\n"; exit 127;
`;

/**
 * A pipe that nobody writes to, held open by postern and by its watchdog. If both are killed at once, no process is
 * left to end the children, so the kernel does it.
 */
export interface Lifeline {
  /** The writing end, for the watchdog. */
  readonly held: number;
  /** How to start a child so that it hangs on the line. The caller passes `descriptor` as number 4, and closes it. */
  tie(argv: readonly string[], env: Record<string, string>): Tied | undefined;
  close(): void;
}

type Tied = { argv: string[]; env: Record<string, string>; descriptor: number };

/** Undefined where it cannot be had, which leaves the watchdog on its own. */
export function openLifeline(): Lifeline | undefined {
  const held = isSupported() ? openPipe() : undefined;
  if (held === undefined) return undefined;
  return {
    held,
    tie(argv, env) {
      // Such variables are meant for the program, and would change how our own Perl runs.
      if (Object.keys(env).some((name) => name.startsWith('PERL'))) return undefined;
      try {
        // Opened anew for each child, since one opening can signal only one group.
        const descriptor = openSync(`/proc/self/fd/${held}`, 'r');
        return { argv: [PERL, '-e', ARM, '--', ...argv], env: { ...env, PERL_BADLANG: '0' }, descriptor };
      } catch {
        return undefined;
      }
    },
    close: () => closeSync(held),
  };
}

/** Older kernels signal whenever any end of a pipe closes, so one child's exit would kill the rest. */
function isSupported(): boolean {
  if (process.platform !== 'linux' || !ARCHITECTURES.includes(process.arch)) return false;
  const [major = 0, minor = 0] = release().split('.').map(Number);
  return (major > 5 || (major === 5 && minor >= 10)) && existsSync(PERL);
}

/** Node's own "pipes" are sockets, which cannot be opened a second time. */
function openPipe(): number | undefined {
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(tmpdir(), 'postern-'));
    const path = join(folder, 'lifeline');
    execFileSync('mkfifo', [path], { env: { PATH: '/usr/bin:/bin' }, stdio: 'ignore', timeout: 2000 });
    return openSync(path, 'r+');
  } catch {
    return undefined;
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}
