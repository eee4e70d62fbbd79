import { basename } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { makePrivateFolder } from '../../lib/files.js';
import { withLock } from '../../lib/lock.js';
import type { ModelOptions } from '../options.js';
import { download, lookUp } from './hub.js';
import { installRuntime, runtimeEntry } from './runtime.js';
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
