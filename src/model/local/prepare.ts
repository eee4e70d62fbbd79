// Installs the embedded model's runtime and fetches its weights, once the owner agrees.
import { basename, join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { makePrivateFolder } from '../../lib/files.js';
import type { Home } from '../../lib/home.js';
import { withLock } from '../../lib/lock.js';
import { oneLine, printable } from '../../lib/text.js';
import { installPackages } from '../../sandbox/install.js';
import type { ModelOptions } from '../options.js';
import { download, lookUp } from './hub.js';
import { DEFAULT_WEIGHTS, exists, localFolder, type Weights } from './source.js';

/** Fetches whichever of the runtime and the weights is missing. Nothing leaves the computer before the yes. */
export async function prepare({ file, hub }: Weights, options: ModelOptions): Promise<void> {
  const { home, env, setup, signal } = options;
  const size = hub && DEFAULT_WEIGHTS === `hf:${hub.repository}/${hub.path}` ? '2.5 GB, ' : '';
  const missing = [
    ...((await exists(runtimeEntry(home))) ? [] : ['its runtime (node-llama-cpp, 85 MB, from npm)']),
    ...(!hub || (await exists(file)) ? [] : [`${hub.path} (${size}from ${hub.repository} on Hugging Face)`]),
  ].join(' and ');
  if (!missing) return;

  const agreed =
    /^(1|true|yes)$/i.test(env.POSTERN_LOCAL_DOWNLOAD ?? '') ||
    (await setup?.confirm(`The embedded model needs ${missing}. Download into ${localFolder(home)}?`));
  if (!agreed) {
    // The first run saves its choice, after which a key alone changes nothing.
    const undo = options.settings.model.provider === 'local' ? `remove model from ${home.configFile} and ` : '';
    throw new PosternError(
      'no_model',
      `The embedded model needs ${missing}. To agree to the download, run \`postern chat --provider local\` at a terminal, ` +
        `or set POSTERN_LOCAL_DOWNLOAD=1. For a hosted model, ${undo}set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY.`,
    );
  }

  await makePrivateFolder(localFolder(home));
  const fetchMissing = async (): Promise<void> => {
    // First, so that a wrong name costs no installation.
    const listing = hub && !(await exists(file)) && (await lookUp(hub, options));
    if (!(await exists(runtimeEntry(home)))) {
      setup?.progress('Installing the runtime', 0);
      await installRuntime(options);
    }
    if (listing)
      await download(listing, file, (bytes) => setup?.progress(basename(file), bytes, listing.bytes), options);
  };
  await withLock(localFolder(home), fetchMissing, { signal });
}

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
async function installRuntime({ home, env, executor, redactor, signal }: ModelOptions): Promise<void> {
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
