import { createInterface } from 'node:readline';
import { abortable } from '../../../lib/clock.js';
import { ownerEnvironment } from '../../../sandbox/env.js';
import { drained } from '../../../sandbox/run.js';
import { style } from '../style.js';
import type { Chat } from './chat.js';

/** `!COMMAND`: the owner's own, in their shell and with their environment. The model sees none of it. */
export async function runOwnCommand(
  { host, screen, invocation }: Chat,
  line: string,
  signal: AbortSignal,
): Promise<void> {
  const env = host.storeSecrets.withhold(invocation.env);
  const [command = '', ...args] =
    process.platform === 'win32'
      ? ['powershell.exe', '-NoProfile', '-Command', line]
      : [env.SHELL || '/bin/sh', '-c', line];
  const child = await host.executor.spawn({ command, args, env: ownerEnvironment(env), cwd: host.workspace });
  child.stdin.end();
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (text) => signal.aborted || screen.show(text));
  }
  try {
    const exit = await abortable(child.exited, signal);
    await drained(child);
    if (exit.code !== 0) screen.show(`exit ${exit.code ?? exit.signal}`, style.red);
  } finally {
    void child.stop(500);
  }
}
