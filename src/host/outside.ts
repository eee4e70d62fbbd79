import { expand } from '../config/expand.js';
import type { Models } from '../model/cache.js';
import { browserSource } from '../tools/browser/index.js';
import { imageSource } from '../tools/image/index.js';
import type { Builtins } from '../tools/index.js';
import type { OutsideKit } from '../tools/outside/kit.js';
import { speechSource } from '../tools/speech/index.js';
import { visionSource } from '../tools/vision/index.js';
import { webSource } from '../tools/web/index.js';
import type { ToolSource } from '../types/tools.js';
import type { Foundation } from './types.js';

/** The web, browser and media toolsets. */
export function outsideSources(base: Foundation, models: Models, builtins: Builtins): ToolSource[] {
  const kit: OutsideKit = {
    ...base,
    config: () => base.config,
    fetch: base.net.fetch,
    connect: base.net.connect,
    expand: (text) => expand(text, base.expandScope()),
    fileKit: builtins.kit,
    async viewer({ sampler }) {
      const { provider, name } = base.config.settings.media.vision;
      if (!provider && !name) return sampler ?? models.open();
      return models.open({ provider: provider ?? sampler?.provider, name });
    },
  };
  return [webSource, browserSource, visionSource, imageSource, speechSource].map((source) => source(kit));
}
