import type { ToolSource } from '../../types/tools.js';
import { lazySource } from '../source.js';
import { stateTools } from './definitions.js';
import type { StateOptions } from './types.js';

export { recall } from './recall.js';

export function createStateTools(options: StateOptions): ToolSource {
  return lazySource(
    () => stateTools(options.settings()),
    async () => (await import('./worker.js')).stateWorker(options),
  );
}
