// The command line: parses the arguments and runs one command.
import { Command, CommanderError } from 'commander';
import { errorCode, errorMessage } from '../../lib/errors.js';
import { VERSION } from '../../lib/package.js';
import type { Run } from './command.js';
import { bindServerArgs } from './commands/servers/server-args.js';
import { registerCommands } from './declare/index.js';
import { beginInvocation, tell } from './invocation.js';

export function declareProgram(run: Run): Command {
  const program = new Command('postern')
    .description('An agent host for MCP tools that you did not write')
    .version(VERSION, '-V, --version')
    .option('--config <file>', 'use this file in place of config.yaml in the home')
    .showHelpAfterError('(add --help to see what it takes)')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text) => tell(text.trimEnd()) })
    .exitOverride();
  registerCommands(program, run);
  return program;
}

/** Runs one command line and gives its exit code: 0 for success, 1 for failure, 2 for wrong usage. */
export async function runProgram(args: readonly string[]): Promise<number> {
  let exitCode = 0;
  const run: Run = async (body) => {
    const { invocation, stoppedWith, redact, end } = beginInvocation(program.opts<{ config?: string }>().config);
    try {
      exitCode = (await body(invocation)) ?? 0;
    } catch (error) {
      exitCode = errorCode(error) === 'usage' ? 2 : 1;
      const debug = invocation.env.POSTERN_DEBUG && error instanceof Error && error.stack;
      if (!invocation.signal.aborted) tell(`postern: ${redact(debug || errorMessage(error))}`);
    }
    await end();
    exitCode = stoppedWith() ?? exitCode;
  };
  const program = declareProgram(run);

  try {
    await program.parseAsync(spelledOut(args, program), { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    tell(`postern: ${errorMessage(error)}`);
    return errorCode(error) === 'usage' ? 2 : 1;
  }
}

/**
 * What a command line stands for. With no command, or only the chat's flags, the chat opens, and a group with no
 * command opens its picker. A misspelt command is still an error.
 */
function spelledOut(args: readonly string[], program: Command): string[] {
  const [first, second] = args.filter((arg, at) => !/^--config(=|$)/.test(arg) && args[at - 1] !== '--config');
  const namesNoCommand = (word: string | undefined): boolean =>
    word === undefined || (word.startsWith('-') && !['-h', '--help', '-V', '--version'].includes(word));
  if (first === undefined || namesNoCommand(first)) return ['chat', ...args];

  const child = (parent: Command | undefined, name: string): Command | undefined =>
    parent?.commands.find((command) => command.name() === name);
  const group = child(program, first);
  if (namesNoCommand(second) && child(group, 'picker')) return args.toSpliced(args.indexOf(first) + 1, 0, 'picker');
  const add = first === 'mcp' && second === 'add' && child(group, second);
  return add ? bindServerArgs(args, add) : [...args];
}
