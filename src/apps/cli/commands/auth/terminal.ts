import { hostname } from 'node:os';
import { createInterface } from 'node:readline';
import { openBrowser } from '../../../../sandbox/browser.js';
import type { LoginStep, LoginUi } from '../../../../servers/login.js';
import type { Invocation } from '../../command.js';

export interface TerminalOptions {
  readonly browser: boolean;
  /** For a login in the midst of other work, which Ctrl-C should not end with it. */
  readonly ctrlCSkips?: boolean;
}

/** A login on stderr and stdin, which need not be a terminal. */
export function terminalLoginUi(invocation: Invocation, server: string, options: TerminalOptions): LoginUi {
  const { signal, interactive } = invocation;
  const tell = (text: string): void => invocation.tell(text);
  return {
    signal,
    tell,
    async show(step) {
      const code = step.kind === 'device' ? ` on any device and enter the code ${step.code}` : '';
      for (const line of [`To log in to ${server}, open this address${code}:`, '', `  ${step.url}`, '']) tell(line);
      if (options.browser && (await openBrowser(step.url, process.env))) tell('It has been opened in your browser.');
      for (const line of advice(step, invocation)) tell(line);
    },
    lines: (until) => readLines(interactive, options, until),
  };
}

function advice(step: LoginStep, { env }: Invocation): string[] {
  const waiting = `Waiting for up to ${Math.round(step.timeoutMs / 1000)} s. Type skip to go on without a login.`;
  if (step.kind === 'device') return [waiting];
  const user = env.USER ?? env.USERNAME;
  // The address that the owner's SSH client reached is a better guess than this machine's own name.
  const [, , host = hostname(), sshPort = '22'] = env.SSH_CONNECTION?.split(' ') ?? [];
  const target = `${sshPort === '22' ? '' : `-p ${sshPort} `}${user ? `${user}@` : ''}${host}`;
  return [
    'A browser on another machine will end at a page that does not load. Paste the address of that page here,',
    `or first run there: ssh -N -L ${step.port}:127.0.0.1:${step.port} ${target}`,
    waiting,
  ];
}

async function* readLines(terminal: boolean, options: TerminalOptions, signal: AbortSignal): AsyncGenerator<string> {
  if (signal.aborted || process.stdin.readableEnded) return;
  // A terminal's own line editing cuts a line at 1,024 characters on macOS, and some redirects are longer.
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal, prompt: '', signal });
  lines.on('SIGINT', () => (options.ctrlCSkips ? lines.emit('line', 'skip') : process.emit('SIGINT', 'SIGINT')));
  try {
    yield* lines;
  } finally {
    lines.close();
  }
}
