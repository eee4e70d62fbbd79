import type { Tool, ToolSource } from '../../types/tools.js';
import type { OutsideKit } from '../outside/kit.js';
import { serviceNeeds } from '../outside/openai.js';
import { lazySource } from '../source.js';

const GENERATE: Tool = {
  name: 'image_generate',
  toolset: 'image_gen',
  optIn: true,
  hints: { readOnlyHint: false, destructiveHint: false },
  order: 'toolset',
  description: "Draw an image, or edit one, and get the file's path.",
  inputSchema: {
    type: 'object',
    required: ['prompt'],
    properties: {
      prompt: { type: 'string' },
      aspect_ratio: { type: 'string', enum: ['landscape', 'square', 'portrait'] },
      image_url: { type: 'string', description: 'A URL or a file to edit' },
      reference_image_urls: { type: 'array', items: { type: 'string' } },
    },
  },
};

export function imageSource(kit: OutsideKit): ToolSource {
  return lazySource(
    () => {
      const { settings, env } = kit.config();
      return [{ ...GENERATE, needs: serviceNeeds(settings.media.image, 'image_gen.openai', env) }];
    },
    async () => {
      const { planGenerate } = await import('../media/generate.js');
      return { plan: (_name, args, context) => planGenerate(args, context, kit) };
    },
  );
}
