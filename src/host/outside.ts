import { browserSource } from '../builtins/browser/index.js';
import { imageSource } from '../builtins/image/index.js';
import type { Builtins } from '../builtins/index.js';
import type { OutsideKit } from '../builtins/outside/kit.js';
import { speechSource } from '../builtins/speech/index.js';
import { visionSource } from '../builtins/vision/index.js';
import { webSource } from '../builtins/web/index.js';
import { expand } from '../config/expand.js';
import type { ToolSource } from '../core/tools.js';
import type { Models } from './models.js';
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
