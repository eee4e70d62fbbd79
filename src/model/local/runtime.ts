import { join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import type { Home } from '../../lib/home.js';
import { oneLine, printable } from '../../lib/text.js';
import { installPackages } from '../../sandbox/install.js';
import type { ModelOptions } from '../options.js';
import { localFolder } from './source.js';

const VERSION = '3.21.1';

/** The package with the prebuilt library, by platform and processor. */
const BINARIES: Readonly<Record<string, string>> = {
  'linux-x64': 'linux-x64',
  'linux-arm64': 'linux-arm64',
  'darwin-arm64': 'mac-arm64-metal',
  'darwin-x64': 'mac-x64',
  'win32-x64': 'win-x64',
  'win32-arm64': 'win-arm64',
};

function runtimeFolder(home: Home): string {
  return join(localFolder(home), `runtime-${VERSION}`);
}

export function runtimeEntry(home: Home): string {
  return join(runtimeFolder(home), 'node_modules', 'node-llama-cpp', 'dist', 'index.js');
}

/** Installs node-llama-cpp for this computer alone, whole or not at all. No package's install script runs. */
export async function installRuntime({ home, env, executor, redactor, signal }: ModelOptions): Promise<void> {
  const platform = `${process.platform}-${process.arch}`;
  const binary = BINARIES[platform];
  if (!binary)
    throw new PosternError('no_model', `The embedded model does not run on ${platform}. Use Ollama or a hosted model.`);
  const dependencies = { 'node-llama-cpp': VERSION, [`@node-llama-cpp/${binary}`]: VERSION };
  const failure = await installPackages(runtimeFolder(home), dependencies, { executor, env, signal });
  if (failure === undefined) return;
  const detail = oneLine(printable(redactor.redact(failure)), 400);
  throw new PosternError(
    'download_failed',
    `npm could not install the embedded model's runtime (${detail}). Check the network and try again.`,
  );
}
