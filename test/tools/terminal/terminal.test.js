import { existsSync, symlinkSync, unlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { isRunning } from '../../sandbox/processes.js';
import { holdTimers } from '../../support/clock.js';
import { needsProgram } from '../../support/needs.js';
import { until, writeTree } from '../../support/postern.js';
import { project } from '../harness.js';

/** For the tests that look up a process: in the sandbox its id is not this machine's. */
const REAL_PIDS = { terminal: { backend: 'local' } };

describe('terminal', () => {
  test('gives both outputs in order, with the exit code, and an empty input', async () => {
    const command = 'echo one; echo two >&2; echo three > /dev/stderr; cat; cat /dev/stdin; echo four; wait; exit 3';
    expect(await project().call('terminal', { command })).toEqual({
      output: 'one\ntwo\nthree\nfour',
      exit_code: 3,
      error: null,
    });
  });

  test('plans the command with its resolved folder, and runs nothing if that moves', async () => {
    const { plan, at } = project({ 'a/file': '', 'b/file': '' });
    symlinkSync('a', at('link'));
    const planned = await plan('terminal', { command: 'touch made', workdir: 'link' });
    expect(planned.actions).toEqual([{ kind: 'command', command: 'touch made', cwd: at('a') }]);
    unlinkSync(at('link'));
    symlinkSync('b', at('link'));
    await expect(planned.run()).rejects.toMatchObject({ code: 'stale_plan' });
    expect(['a/made', 'b/made'].map(at).filter(existsSync)).toEqual([]);
  });

  test('starts in terminal.cwd, as the file tools do', async () => {
    const { call, at } = project({ 'sub/a.txt': 'inner' }, { config: { terminal: { cwd: 'sub' } } });
    expect((await call('terminal', { command: 'pwd' })).output).toBe(at('sub'));
    expect((await call('read_file', { path: 'a.txt' })).content).toBe('1|inner');
  });

  test.each([
    [{ command: ' ' }, /empty/],
    [{ command: 'a\0b' }, /NUL/],
    [{ command: 'é'.repeat(70_000) }, /write_file/],
    [{ command: 'true', workdir: 'nowhere' }, /nowhere is not a folder/],
  ])('refuses bad arguments (%#)', async (args, message) => {
    await expect(project().run('terminal', args)).rejects.toThrow(message);
  });

  test('a timeout ends the whole tree and keeps the output', async () => {
    const { run, events } = project({}, { config: REAL_PIDS });
    const passLimit = holdTimers(77_000);
    const running = run('terminal', { command: 'sleep 120 & echo $!; wait', timeout: 77 });
    await until(() => events.length > 0);
    await passLimit();
    const result = await running;
    const { output, exit_code, error } = JSON.parse(result.content[0].text);
    expect([result.isError, exit_code, error]).toEqual([true, 124, expect.stringContaining('background=true')]);
    expect(output).toMatch(/^\d+/);
    expect(isRunning(Number.parseInt(output, 10))).toBe(false);
  });

  test('streams whole lines while it runs, and ends when cancelled', async () => {
    const { run, events } = project({}, { config: REAL_PIDS, secrets: ['open-sesame-42'] });
    const stop = new AbortController();
    const command = 'echo $$; printf open-ses; sleep 0.05; echo ame-42; printf unfinished; sleep 120';
    const running = run('terminal', { command }, { signal: stop.signal });
    const streamed = () => events.map((event) => event.text).join('');
    await until(() => streamed().includes('[REDACTED'));
    expect(streamed()).toMatch(/^\d+\n\[REDACTED-\w+\]\n$/);
    stop.abort(new Error('cancelled'));
    await expect(running).rejects.toThrow('cancelled');
    expect(isRunning(Number.parseInt(streamed(), 10))).toBe(false);
  });

  test('a flood keeps its start and its end, within the result limit', async () => {
    const { run, events } = project({}, { config: { tools: { max_result_chars: 5000 } } });
    const { text } = (await run('terminal', { command: 'seq 600000' })).content[0];
    expect(text.length).toBeLessThanOrEqual(5000);
    expect(JSON.parse(text).output).toMatch(/^1\n2\n[\d\n]+\[\.\.\. \d+ characters left out \.\.\.\][\d\n]+\n600000$/);
    expect(events.reduce((sum, event) => sum + event.text.length, 0)).toBeLessThan(1_500_000);
  });

  test('colours and overwritten progress are dropped, and cannot hide a secret', async () => {
    const { call } = project({}, { secrets: ['open-sesame-42'] });
    const command = String.raw`printf '10%%\r100%%\r\nopen-\033[31msesame-42\033[0m é\n'`;
    expect((await call('terminal', { command })).output).toMatch(/^100%\n\[REDACTED-\w+\] é$/);
  });

  test('what a command leaves running does not hold up the call, and ends with the place', async () => {
    const { call, executor } = project({}, { config: REAL_PIDS });
    const pid = Number((await call('terminal', { command: 'sleep 120 & echo $!' })).output);
    expect(isRunning(pid)).toBe(true);
    await executor.close();
    expect(isRunning(pid)).toBe(false);
  });

  test('secrets leave the environment by name, by value and by origin', async () => {
    const env = {
      A_API_KEY: 'by-name',
      A_FILED: 'eu',
      A_COPY: 'plain-looking',
      A_URL: 'postgres://app:pw@db/app',
      A_KNOWN: 'x open-sesame-42',
      A_PASSED_TOKEN: 'asked-for',
      A_PLAIN: 'kept',
    };
    const config = { terminal: { env_passthrough: ['A_PASSED_TOKEN'] } };
    const { call, userHome } = project({}, { env, config, secrets: ['open-sesame-42'] });
    writeTree(userHome, { '.postern/.env': 'A_FILED=eu\nOTHER=plain-looking\n', '.bashrc': 'export A_FROM_RC=1' });
    for (const background of [false, true]) {
      const started = await call('terminal', { command: 'echo ${!A_*} $POSTERN_CHILD', background });
      const { output } = background ? await call('process', { action: 'wait', ...started }) : started;
      expect(output).toBe('A_PASSED_TOKEN A_PLAIN 1');
    }
  });
});

async function background(command, extra = {}, config = {}) {
  const tools = project({}, { config, secrets: ['open-sesame-42'] });
  const { session_id, pid } = await tools.call('terminal', { command, background: true, ...extra });
  const act = (action, args, context) => tools.call('process', { action, session_id, ...args }, context);
  const logged = (text) => until(async () => (await act('log')).output.includes(text));
  const judged = async (action, data) =>
    (await tools.plan('process', { action, session_id, data })).actions.map(({ command }) => command);
  return { ...tools, session_id, pid, act, logged, judged };
}

describe('process', () => {
  test('feeds a command, and gives each line once to poll and by pages to log', async () => {
    const { act, logged, session_id } = await background('cat; seq 3; exit 5');
    await act('submit', { data: 'first' });
    await logged('first');
    expect(await act('poll')).toEqual({ session_id, status: 'running', output: 'first' });
    expect((await act('wait', { timeout: 0.01 })).status).toBe('timeout');
    await act('close');
    expect(await act('wait')).toEqual({ session_id, status: 'exited', exit_code: 5, output: '1\n2\n3' });
    expect(await act('log', { offset: 1, limit: 2 })).toMatchObject({ output: '1\n2', total_lines: 4 });
    expect((await act('log', { limit: 1 })).output).toBe('3');
    await expect(act('submit', { data: 'late' })).rejects.toThrow(/no more input/);
  });

  test('a secret that arrives across two polls is masked', async () => {
    const { act, logged } = await background('printf open-; read; echo sesame-42');
    await logged('open-');
    await act('poll');
    await act('submit');
    expect((await act('wait')).output).toMatch(/^\[REDACTED-\w+\]$/);
  });

  test('kill lets it tidy up; another conversation cannot reach it', async () => {
    const { act, logged, pid } = await background(
      `trap 'echo tidy; exit' TERM; sleep 120 & echo up; wait`,
      {},
      REAL_PIDS,
    );
    await logged('up');
    expect((await act('list')).processes).toMatchObject([{ status: 'running', pid }]);
    expect((await act('list', {}, { conversationId: 'other' })).processes).toEqual([]);
    await expect(act('kill', {}, { conversationId: 'other' })).rejects.toMatchObject({ code: 'no_session' });
    expect(await act('kill')).toMatchObject({ status: 'killed', output: expect.stringContaining('tidy') });
    expect(isRunning(pid)).toBe(false);
  });

  test('closing the tools ends background commands', async () => {
    const { builtins, pid } = await background('sleep 120', {}, REAL_PIDS);
    await builtins.close();
    expect(isRunning(pid)).toBe(false);
  });

  test('notify reports the end once', async () => {
    const { act, session_id } = await background('read; exit 2', { notify: true });
    await act('submit');
    expect(await until(async () => (await act('list')).finished)).toEqual([{ session_id, exit_code: 2 }]);
    expect((await act('list')).finished).toBeUndefined();
  });

  test('input is judged as a command, also when it comes in pieces', async () => {
    const { act, judged, plan, session_id } = await background('cat');
    expect(await judged('submit', 'git status')).toEqual(['git status', "{ cat\n} <<< 'git status'"]);
    const overtaken = await plan('process', { action: 'submit', session_id, data: 'set --hard' });
    await act('write', { data: 'git re' });
    await expect(overtaken.run()).rejects.toMatchObject({ code: 'stale_plan' });
    expect(await judged('submit', 'set --hard')).toContain('git reset --hard');
    await act('submit', { data: 'set \\' });
    expect(await judged('submit', '--hard')).toContain('git reset \\\n--hard');
    await act('submit', { data: '--soft' });
    expect((await judged('submit', 'ls')).join()).not.toContain('git');
  });

  test.skipIf(!needsProgram('pty', 'script'))('pty gives a terminal, on which editing keys are refused', async () => {
    const { act, logged, call } = await background('test -t 0 && echo ready; read name; echo "hi $name"; exit 4', {
      pty: true,
    });
    await logged('ready');
    await expect(act('submit', { data: 'echo \x15other' })).rejects.toThrow(/control character/);
    await act('submit', { data: 'you' });
    expect(await act('wait')).toMatchObject({ exit_code: 4, output: 'ready\nyou\nhi you' });
    expect(await call('terminal', { command: 'test -t 1 && echo yes', pty: true })).toMatchObject({ output: 'yes' });
  });
});
