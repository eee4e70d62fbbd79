import type { Config } from '../../config/load.js';
import { perObject } from '../../lib/once.js';
import type { Tool, ToolSource } from '../../types/tools.js';
import type { OutsideKit } from '../outside/kit.js';
import { lazySource } from '../source.js';
import { DEFINITIONS } from './definitions.js';
import { browserNeeds, findChromium } from './program.js';

export function browserSource(kit: OutsideKit): ToolSource {
  const tools = perObject((config: Config): Tool[] => {
    const needs = findChromium(config, kit.home) ? undefined : browserNeeds(config);
    return DEFINITIONS.map((tool) => ({ ...tool, needs }));
  });
  return lazySource(
    () => tools(kit.config()),
    async () => (await import('./worker.js')).browserWorker(kit),
  );
}
