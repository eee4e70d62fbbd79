import { execFileSync } from 'node:child_process';
import { done, scriptedUser } from '../support/chat.js';
import { bin, until } from '../support/postern.js';
import { restoreDefault } from '../support/sandbox.js';

const NOBODY = 65534;

/** Whoever runs the tests, and under root an ordinary user too. */
export const ACCOUNTS =
  process.getuid?.() === 0
    ? [
        ['root', undefined],
        ['an ordinary user', NOBODY],
      ]
    : [['an ordinary user', undefined]];

/** Whether that account can run the built command and these programs. Root's home is usually closed to it. */
export function canUse(suite, uid, programs = []) {
  const script = 'for each; do [ -r "$each" ] || exit 1; done';
  try {
    execFileSync('/bin/sh', ['-c', script, 'sh', process.execPath, bin, ...programs], { uid, gid: uid, cwd: '/' });
    return true;
  } catch {
    process.stderr.write(`SKIPPED ${suite}: user ${uid} cannot read ${[bin, ...programs].join(', ')}\n`);
    return false;
  }
}

/** A user whose model makes the calls that `play` is given, one by one. A call may be a function of the results so far. */
export async function playingUser(config = {}, env = {}, { uid, through } = {}) {
  let calls = [];
  const user = await scriptedUser(
    async ({ results }) => {
      const call = calls[results.length];
      return typeof call === 'function' ? call(results) : (call ?? done);
    },
    config,
    env,
  );
  restoreDefault(user);
  const asUser = (file, args, cwd = user.work) => {
    if (uid !== undefined) execFileSync('chown', ['-Rh', `${uid}:${uid}`, user.userHome]);
    return execFileSync(file, args, { cwd, env: user.env, uid, gid: uid, encoding: 'utf8', stdio: 'pipe' }).trim();
  };
  const begin = (next, ...flags) => {
    calls = next;
    asUser('true', []);
    return user.start(['chat', '-q', 'go', ...flags], { uid, through });
  };
  /** With `scope`, every question gets that yes. It needs `approvals.single_query_mode: wait`. */
  async function play(next, { scope, flags = [] } = {}) {
    const run = begin(next, ...flags);
    const questions = [];
    let ended;
    void run.done.then((result) => {
      ended = result;
    });
    const unanswered = () =>
      [...run.output.stderr.matchAll(/approval of: (.*)\n.*approvals allow (\w+)/g)][questions.length];
    while (scope && (await until(() => unanswered() ?? ended, 600_000)) !== ended) {
      const [, what, id] = unanswered();
      questions.push(what);
      const { code, stderr } = await user.run(['approvals', 'allow', id, '--scope', scope], { uid });
      if (code !== 0) throw new Error(stderr);
    }
    return { ...(await run.done), questions, results: user.model.requests.at(-1)?.results ?? [] };
  }
  return { ...user, begin, play, sh: (script) => asUser('sh', ['-ec', script]) };
}
