import type { Tool, ToolSource } from '../../types/tools.js';
import type { OutsideKit } from '../outside/kit.js';
import { lazySource } from '../source.js';

const ANALYZE: Tool = {
  name: 'vision_analyze',
  toolset: 'vision',
  optIn: true,
  hints: { readOnlyHint: true },
  order: 'free',
  quotes: 'an image',
  description: 'Answer a question about a PNG, JPEG, GIF or WebP image.',
  inputSchema: {
    type: 'object',
    required: ['image_url', 'question'],
    properties: { image_url: { type: 'string', description: 'A URL or a file' }, question: { type: 'string' } },
  },
};

export function visionSource(kit: OutsideKit): ToolSource {
  return lazySource(
    () => [ANALYZE],
    async () => {
      const { planAnalyze } = await import('../media/vision.js');
      return { plan: (_name, args, context) => planAnalyze(args, context, kit) };
    },
  );
}
