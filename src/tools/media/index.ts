// The tools that look at, draw and speak.
import type { Plan } from '../../types/tools.js';
import { defineTool } from '../define.js';
import { chooseSpeaker, serviceNeeds } from './services.js';

const MAKES = { optIn: true, hints: { readOnlyHint: false, destructiveHint: false }, order: 'toolset' } as const;

export const visionAnalyze = defineTool({
  name: 'vision_analyze',
  toolset: 'vision',
  optIn: true,
  hints: { readOnlyHint: true },
  order: 'free',
  quotes: 'an image',
  description: 'Answer a question about a PNG, JPEG, GIF or WebP image.',
  parameters: {
    type: 'object',
    required: ['image_url', 'question'],
    properties: {
      image_url: { type: 'string', description: 'A URL or a file', trim: true },
      question: { type: 'string' },
    },
  },
  plan: async (args, context): Promise<Plan> => (await import('./vision.js')).planAnalyze(args, context),
});

export const imageGenerate = defineTool({
  name: 'image_generate',
  toolset: 'image_gen',
  ...MAKES,
  description: "Draw an image, or edit one, and get the file's path.",
  parameters: {
    type: 'object',
    required: ['prompt'],
    properties: {
      prompt: { type: 'string', trim: true },
      aspect_ratio: { type: 'string', enum: ['landscape', 'square', 'portrait'] },
      image_url: { type: 'string', description: 'A URL or a file to edit' },
      reference_image_urls: { type: 'array', items: { type: 'string' } },
    },
  },
  offer: ({ settings, env }) => ({ needs: serviceNeeds(settings.media.image, 'image_gen.openai', env) }),
  plan: async (args, context): Promise<Plan> => (await import('./generate.js')).planGenerate(args, context),
});

export const textToSpeech = defineTool({
  name: 'text_to_speech',
  toolset: 'tts',
  ...MAKES,
  description: "Turn up to 4096 characters into speech, and get the audio file's path.",
  parameters: {
    type: 'object',
    required: ['text'],
    properties: {
      text: { type: 'string', maxChars: 4096 },
      output_path: { type: 'string', description: 'A new file' },
      speed: { type: 'number', description: '0.25 to 4' },
      instructions: { type: 'string', description: 'Tone or accent, for openai' },
      provider: { type: 'string', enum: ['openai', 'system'] },
    },
  },
  offer: (config) => ({ needs: chooseSpeaker(config).needs }),
  plan: async (args, context): Promise<Plan> => (await import('./speech.js')).planSpeech(args, context),
});
