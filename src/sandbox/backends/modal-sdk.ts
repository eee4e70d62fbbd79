import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { ReadableStream, WritableStream } from 'node:stream/web';
import { makePrivateFolder } from '../../lib/files.js';
import { importFile } from '../../lib/import-file.js';
import { withLock } from '../../lib/lock.js';
import { oneLine, printable } from '../../lib/text.js';
import { installPackages } from '../install.js';
import { unavailable } from './containers.js';
import type { BackendContext } from './types.js';

/** The part of Modal's SDK that is used. */
export interface ModalSdk {
  ModalClient: new (params: object) => ModalClient;
}

export interface ModalClient {
  readonly profile: { tokenId?: string; oauthRefreshToken?: string };
  readonly apps: { fromName(name: string, params: { createIfMissing: true }): Promise<object> };
  readonly volumes: { fromName(name: string, params: { createIfMissing: true }): Promise<object> };
  readonly images: { fromRegistry(tag: string): object };
  readonly sandboxes: { create(app: object, image: object, params: object): Promise<ModalSandbox> };
}

export interface ModalSandbox {
  exec(command: string[], params: { mode: 'binary' }): Promise<ModalProcess>;
  terminate(): Promise<void>;
  detach(): void;
}

export interface ModalProcess {
  readonly stdin: WritableStream<Uint8Array>;
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  wait(): Promise<number>;
}

/** Exact, because on npm the bare name leads to an unrelated package. */
export const VERSION = '0.11.2';
const LOCK_LIMIT_MS = 900_000;

export function sdkFolder(posternHome: string): string {
  return join(posternHome, 'cache', `modal-${VERSION}`);
}

function entryOf(posternHome: string): string {
  return join(sdkFolder(posternHome), 'node_modules', 'modal', 'dist', 'index.js');
}

export function hasSdk(posternHome: string): boolean {
  return existsSync(entryOf(posternHome));
}

/** Only after the owner's yes: `install_modal_sdk` is the call that asks for it. */
export async function installSdk({
  local,
  env,
  knownPaths: { posternHome },
  signal,
}: Pick<BackendContext, 'local' | 'env' | 'knownPaths' | 'signal'>): Promise<void> {
  const folder = sdkFolder(posternHome);
  const install = async (): Promise<string | undefined> =>
    hasSdk(posternHome) ? undefined : installPackages(folder, { modal: VERSION }, { executor: local, env, signal });
  await makePrivateFolder(dirname(folder));
  const failure = await withLock(`${folder}.lock`, install, { signal, limitMs: LOCK_LIMIT_MS });
  if (failure === undefined) return;
  throw unavailable(
    `npm could not install Modal's SDK (${oneLine(printable(failure), 400)}). Check the network and try again.`,
  );
}

export async function loadSdk({ knownPaths: { posternHome } }: BackendContext): Promise<ModalSdk> {
  if (!hasSdk(posternHome)) throw unavailable("The modal back end needs Modal's SDK, so nothing was run.");
  return importFile<ModalSdk>(entryOf(posternHome));
}
