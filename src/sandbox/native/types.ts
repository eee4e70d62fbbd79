// What the rest of postern can ask of a conversation's native sandbox.
import type { Backend, Child, Files, PathAccess, SpawnRequest } from '../../types/executor.js';

export interface HostQuestion {
  readonly host: string;
  readonly port: number;
  /** Set for a package registry, to all the hosts that the answer then covers. */
  readonly registries?: readonly string[];
  /** Of the command that waits. */
  readonly request: SpawnRequest;
  /** Fires when that command has ended. */
  readonly signal: AbortSignal;
}

/** How long a yes lasts. A no lasts for the command, so that its retries ask nothing. */
export type HostAnswer = 'no' | 'command' | 'conversation';

/** Something that the sandbox refused or undid. `message` is a sentence for the model and the user. */
export type Block = { readonly message: string } & (
  | { readonly kind: 'host' | 'private-address'; readonly host: string; readonly port: number }
  | { readonly kind: 'port-taken'; readonly port: number }
  | { readonly kind: 'git-setting'; readonly keys: readonly string[] }
  | { readonly kind: 'protected-file'; readonly path: string; readonly keptAt?: string }
);

export interface SandboxHooks {
  /** The connection waits for the answer. Absent or failing, it means no. */
  askHost?(question: HostQuestion): Promise<HostAnswer>;
  /** Called as it happens, also for a command in the background or a file tool. */
  onBlock?(block: Block): void;
}

export interface SandboxedChild extends Child {
  /** What has been blocked so far. For the command's own process it is complete once `exited` has resolved. */
  blocked(): readonly Block[];
}

/** What a sandbox reaches beside the system, the tool chains and its own temporary folder and caches. */
export interface Reach {
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** `all` under `network: true`. */
  readonly hosts: 'all' | readonly string[];
  /** Those of this machine's loopback that commands may call. */
  readonly ports: readonly number[];
}

export interface NativeBackend extends Backend {
  spawn(request: SpawnRequest): Promise<SandboxedChild>;
  reach(): Reach;
  /** Whether any process of a command is left. */
  isBusy(): boolean;
  /** For a path that `files.resolve` gave, whether or not it exists. */
  accessTo(path: string): Promise<PathAccess>;
  /** Also for a file. `restarted` says that it could not be added to the running sandbox, whose commands have ended. */
  allowFolder(path: string, access: 'read' | 'write'): Promise<{ restarted: boolean }>;
  allowPort(port: number): Promise<void>;
  /** Written as in `terminal.sandbox.network`. No name allowed here may lead to a private address. */
  allowHosts(hosts: readonly string[]): void;
  /** As `files`, but these resolved paths, for which the user has said yes, are used even if hidden or protected. A folder is read with what is in it. */
  filesWith(approved: readonly string[]): Files;
  /** The ports on which commands listen and this machine now answers. It happens unasked within a quarter second. */
  publishPorts(): Promise<number[]>;
}

export function isNative(backend: Backend): backend is NativeBackend {
  return 'accessTo' in backend;
}
