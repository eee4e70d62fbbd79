// Opens the chosen model: the embedded one (`local/`), or one behind HTTP (`remote/`).
import { chooseProvider } from './choose.js';
import { resolveEndpoint } from './endpoint.js';
import type { ModelOptions, OpenModel } from './options.js';
import { remoteModel } from './remote/index.js';

export type { ModelOptions, ModelSetup, OpenModel } from './options.js';

/** Throws the code `no_model`, saying what to set, where there is none to be had. */
export async function openModel(options: ModelOptions): Promise<OpenModel> {
  const choice = await chooseProvider(options);
  if (choice.provider === 'local' && !choice.settings.baseUrl) {
    const { openLocalModel } = await import('./local/index.js');
    return openLocalModel(choice, options);
  }
  return remoteModel(await resolveEndpoint(choice, options), options);
}
