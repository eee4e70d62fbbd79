import type { Config } from '../../config/load.js';
import { perObject } from '../../lib/once.js';
import type { Tool, ToolSource } from '../../types/tools.js';
import type { OutsideKit } from '../outside/kit.js';
import { lazySource } from '../source.js';
import { chooseSpeaker } from './choice.js';

const SPEAK: Tool = {
  name: 'text_to_speech',
  toolset: 'tts',
  optIn: true,
  hints: { readOnlyHint: false, destructiveHint: false },
  order: 'toolset',
  description: "Turn up to 4096 characters into speech, and get the audio file's path.",
  inputSchema: {
    type: 'object',
    required: ['text'],
    properties: {
      text: { type: 'string' },
      output_path: { type: 'string', description: 'A new file' },
      speed: { type: 'number', description: '0.25 to 4' },
      instructions: { type: 'string', description: 'Tone or accent, for openai' },
      provider: { type: 'string', enum: ['openai', 'system'] },
    },
  },
};

export function speechSource(kit: OutsideKit): ToolSource {
  const tools = perObject((config: Config): Tool[] => [{ ...SPEAK, needs: chooseSpeaker(config).needs }]);
  return lazySource(
    () => tools(kit.config()),
    async () => {
      const { planSpeech } = await import('../media/speech.js');
      return { plan: (_name, args, context) => planSpeech(args, context, kit) };
    },
  );
}
