// The file tools, which work on the back end. Scripts pass arguments in the order given here, which is Hermes'.
import type { Plan } from '../../types/tools.js';
import { describedWithBackend, onBackend } from '../backend.js';
import { defineTool } from '../define.js';

const READS = { toolset: 'file', hints: { readOnlyHint: true }, order: 'free' } as const;
const WRITES = { toolset: 'file', hints: { destructiveHint: true }, order: 'alone' } as const;

export const readFile = defineTool({
  name: 'read_file',
  ...READS,
  ...describedWithBackend('Read a text file as NUMBER|line, or view an image.'),
  parameters: {
    type: 'object',
    required: ['path'],
    properties: {
      path: { type: 'string' },
      offset: { type: 'integer', description: 'First line, from 1', range: [1] },
      limit: { type: 'integer', description: 'Lines, default 2000', range: [1, 10_000] },
      encoding: { type: 'string', description: 'If not UTF-8: windows-1252, gbk, ...' },
    },
  },
  plan: async (args, context): Promise<Plan> => onBackend(args, context, (await import('./read.js')).planRead),
});

export const writeFile = defineTool({
  name: 'write_file',
  ...WRITES,
  description:
    'Create a file, or replace one that you have read whole, making folders as needed. To change a part, use patch.',
  parameters: {
    type: 'object',
    required: ['path', 'content'],
    properties: { path: { type: 'string' }, content: { type: 'string' }, encoding: { type: 'string' } },
  },
  plan: async (args, context): Promise<Plan> => onBackend(args, context, (await import('./edit/plan.js')).planWrite),
});

export const patch = defineTool({
  name: 'patch',
  ...WRITES,
  description:
    'Edit files. Give path, old_string (unique unless replace_all) and new_string; or mode=patch with a V4A patch for several edits at once.',
  parameters: {
    type: 'object',
    properties: {
      path: { type: 'string' },
      old_string: { type: 'string', keepEmpty: true },
      new_string: { type: 'string', keepEmpty: true },
      replace_all: { type: 'boolean' },
      mode: { type: 'string', enum: ['replace', 'patch'] },
      patch: {
        type: 'string',
        description:
          '*** Begin Patch\n*** Update File: PATH\n@@ nearby line\n context\n-old\n+new\n*** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch',
      },
      encoding: { type: 'string' },
    },
  },
  plan: async (args, context): Promise<Plan> => onBackend(args, context, (await import('./edit/patch.js')).planPatch),
});

export const searchFiles = defineTool({
  name: 'search_files',
  ...READS,
  description: 'Search contents by regex, or with target=files list files by glob, newest first. Respects .gitignore.',
  parameters: {
    type: 'object',
    required: ['pattern'],
    properties: {
      pattern: { type: 'string' },
      target: { type: 'string', enum: ['content', 'files'] },
      path: { type: 'string' },
      file_glob: { type: 'string', description: 'Such as *.py' },
      limit: { type: 'integer', description: 'Default 50', range: [1, 2000] },
      offset: { type: 'integer', range: [0, 100_000] },
      output_mode: { type: 'string', enum: ['content', 'files_only', 'count'] },
      context: { type: 'integer', description: 'Lines around a match', range: [0, 20] },
      encoding: { type: 'string' },
    },
  },
  plan: async (args, context): Promise<Plan> => onBackend(args, context, (await import('./search.js')).planSearch),
});
