import type { Command } from 'commander';
import type { Host, HostOptions } from '../../host.js';
import type { Environment } from '../../lib/runtime.js';

/** What every command is given. A command fails by throwing `PosternError`, or returns its exit code. */
export interface Invocation {
  readonly env: Environment;
  readonly cwd: string;
  /** The global `--config`. */
  readonly configFile?: string;
  /** Fires on Ctrl-C, SIGTERM and SIGHUP. */
  readonly signal: AbortSignal;
  /** Whether stdin and stderr are both a terminal. */
  readonly interactive: boolean;
  /** Lines that were typed at a question and were no answer. The chat puts them in its editor. */
  readonly typedAhead: string[];
  /** Loads the config and opens the store, and starts no server. It is closed when the command ends. */
  openHost(options?: Partial<HostOptions>): Promise<Host>;
  /** Refuses to go on in a process that postern started. `what` completes "postern will not ...". */
  requireOwner(what: string): void;
  /** One line of results on stdout, without control sequences. */
  print(text: string): void;
  /** One line of JSON on stdout. */
  printJson(value: unknown): void;
  /** One line of progress on stderr, without control sequences. */
  tell(text: string): void;
}

/** Runs a command's body, which should be imported inside `body` so that other commands do not pay for it. */
export type Run = (body: (invocation: Invocation) => Promise<number | undefined> | Promise<void>) => Promise<void>;

/** Declares some commands and their flags under `parent`. */
export type Register = (parent: Command, run: Run) => void;
