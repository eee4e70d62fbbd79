import { within } from '../../lib/deadline.js';
import { PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import type { Child, Executor, SpawnRequest } from '../../types/executor.js';
import { shellFiles } from './files.js';
import { type Launcher, launch } from './launch.js';

export interface ShellExecutorOptions {
  /** Whether a program goes on over there when the launcher's process ends here. */
  readonly remote: boolean;
  /** Set for every program, over those of its request. */
  readonly env?: Readonly<Record<string, string>>;
  /** Runs last on closing. On a remote side it ends all that still runs there. */
  release(): Promise<void>;
}

const JOB = 'POSTERN_JOB';
const GRACE_MS = 2000;
const END_LIMIT_MS = 5000;

/**
 * `end NAME VALUE TENTHS` ends every process that has this variable, its descendants, and the group of any that leads
 * one: TERM, then KILL after so many tenths of a second. A variable finds a daemon too, and no stranger inherits it.
 */
export const DEFINE_END = `
members() {
  if [ -r /proc/self/environ ]; then grep -l "$1[=]$2" /proc/[0-9]*/environ | cut -d/ -f3
  else ps axeww -o pid= -o command= | grep "$1[=]$2" | awk '{ print $1 }'; fi
}
kin() {
  [ $# -gt 0 ] || return 0
  printf '%s\\n' "$@"
  kin $(grep -lE "^PPid:.($(IFS='|'; echo "$*"))$" /proc/[0-9]*/status | cut -d/ -f3)
}
signal() { name=$1; shift; for pid; do kill "-$name" "-$pid" || kill "-$name" "$pid"; done; }
end() {
  first=$(kin $(members "$@") | sort -u) left=$3
  signal TERM $first
  while [ "$left" -gt 0 ] && [ -n "$(members "$@")" ]; do sleep 0.1; left=$((left - 1)); done
  signal KILL $first $(kin $(members "$@"))
} >/dev/null 2>&1
`;

/** An executor of which nothing is needed but `sh` and the basic utilities. */
export function openShellExecutor(launcher: Launcher, options: ShellExecutorOptions): Executor {
  const children = new Set<Child>();
  let closed = false;

  async function spawn(request: SpawnRequest): Promise<Child> {
    if (closed) throw new PosternError('place_closed', `Cannot start ${request.command}: its sandbox is closing.`);
    const job = options.remote ? newId() : undefined;
    const env = { ...request.env, ...options.env, ...(job && { [JOB]: job }) };
    const started = await launch(launcher, { ...request, env }, { reportExit: options.remote });
    const child: Child = {
      ...started,
      async stop(graceMs = GRACE_MS) {
        if (job && !closed) await endJob(launcher, job, graceMs).catch(() => {});
        await started.stop(graceMs);
        children.delete(child);
      },
    };
    children.add(child);
    started.stdout.once('close', () => void started.exited.then(() => children.delete(child)));
    if (closed) await child.stop(0);
    return child;
  }

  return {
    spawn,
    files: shellFiles(spawn, launcher.title),
    async close() {
      closed = true;
      await Promise.all([...children].map((child) => child.stop()));
      await options.release();
    },
  };
}

async function endJob(launcher: Launcher, job: string, graceMs: number): Promise<void> {
  const args = ['-c', `${DEFINE_END}end "$@"`, 'sh', JOB, job, String(Math.ceil(graceMs / 100))];
  const ender = await launch(launcher, { command: 'sh', args, env: {}, cwd: '/' }, { timeoutMs: END_LIMIT_MS });
  ender.stdin.end();
  await within(ender.exited, graceMs + END_LIMIT_MS);
  await ender.stop(0);
}
