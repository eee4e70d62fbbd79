// Finds the file of the embedded model's weights.
import { readdir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { expandTilde, type Home } from '../../lib/home.js';

/** Apache-2.0, trained to call tools, and without a thinking phase, for which a CPU is too slow. */
export const DEFAULT_WEIGHTS = 'hf:unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf';

export type HubFile = { repository: string; path: string };

/** With `hub`, `file` is where the download goes. */
export type Weights = { file: string; hub?: HubFile };

const HUB_NAME = /^hf:(\w[\w.-]*\/\w[\w.-]*)\/((?:\w[\w.-]*\/)*\w[\w.+-]*\.gguf)$/i;

export function localFolder(home: Home): string {
  return join(home.root, 'local');
}

/** `name` is `hf:OWNER/REPOSITORY/FILE.gguf`, a GGUF file, or a folder with one. */
export async function findWeights(name: string, home: Home): Promise<Weights> {
  const [, repository, path] = HUB_NAME.exec(name) ?? [];
  if (repository && path)
    return { file: join(localFolder(home), 'models', repository, path), hub: { repository, path } };
  const given = resolve(expandTilde(name, home.userHome));
  const found = await stat(given).catch(() => undefined);
  if (found?.isFile()) return { file: given };
  const files = found ? (await readdir(given)).filter(isMainFile).sort() : [];
  const [only] = files;
  if (only && files.length === 1) return { file: join(given, only) };
  const problem = found ? `${given} holds ${files.join(', ') || 'no .gguf file'}` : `There is no ${given}`;
  throw new PosternError(
    'no_model',
    `${problem}. For provider local, set model.default to one .gguf file, a folder with one, or hf:OWNER/REPOSITORY/FILE.gguf.`,
  );
}

/** Not a vision adapter, and of a model in several files the first. */
function isMainFile(name: string): boolean {
  return /\.gguf$/i.test(name) && !/^\.|mmproj|-(?!00001)\d{5}-of-\d{5}\./i.test(name);
}

export async function exists(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined)) !== undefined;
}

/** Whether the owner has already agreed to the default model and fetched it. */
export async function isPrepared(home: Home): Promise<boolean> {
  return exists((await findWeights(DEFAULT_WEIGHTS, home)).file);
}
