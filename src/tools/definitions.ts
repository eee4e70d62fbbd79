import type { Tool } from '../types/tools.js';

export type ToolName = 'terminal' | 'process' | 'read_file' | 'write_file' | 'patch' | 'search_files' | 'execute_code';

const READS = { hints: { readOnlyHint: true }, order: 'free' } as const;
const ACTS = { hints: { destructiveHint: true }, order: 'alone' } as const;

/** Every word here is sent with every model request. Scripts pass arguments in the order given, which is Hermes'. */
export const DEFINITIONS: readonly (Tool & { name: ToolName })[] = [
  {
    name: 'terminal',
    toolset: 'terminal',
    ...ACTS,
    description:
      'Run a bash command. Each call is a new shell: cd and exports do not carry over. Use the file tools to read, search and edit.',
    inputSchema: {
      type: 'object',
      required: ['command'],
      properties: {
        command: { type: 'string' },
        timeout: { type: 'number', description: 'Seconds' },
        workdir: { type: 'string' },
        background: { type: 'boolean', description: 'For servers and long jobs; gives a session_id for `process`' },
        pty: { type: 'boolean', description: 'Give it a terminal' },
        notify: { type: 'boolean', description: 'Report its end in a later terminal result' },
      },
    },
  },
  {
    name: 'process',
    toolset: 'terminal',
    ...ACTS,
    description:
      'Manage background commands. poll: new output. log: output by lines. wait: until it ends. write: send data. submit: data and Enter. close: end its input.',
    inputSchema: {
      type: 'object',
      required: ['action'],
      properties: {
        action: { type: 'string', enum: ['list', 'poll', 'log', 'wait', 'kill', 'write', 'submit', 'close'] },
        session_id: { type: 'string' },
        data: { type: 'string' },
        timeout: { type: 'number', description: 'Seconds to wait' },
        offset: { type: 'integer', description: 'Log lines to skip; default: show the last' },
        limit: { type: 'integer' },
      },
    },
  },
  {
    name: 'read_file',
    toolset: 'file',
    ...READS,
    description: 'Read a text file as NUMBER|line, or view an image.',
    inputSchema: {
      type: 'object',
      required: ['path'],
      properties: {
        path: { type: 'string' },
        offset: { type: 'integer', description: 'First line, from 1' },
        limit: { type: 'integer', description: 'Lines, default 2000' },
        encoding: { type: 'string', description: 'If not UTF-8: windows-1252, gbk, ...' },
      },
    },
  },
  {
    name: 'write_file',
    toolset: 'file',
    ...ACTS,
    description:
      'Create a file, or replace one that you have read whole, making folders as needed. To change a part, use patch.',
    inputSchema: {
      type: 'object',
      required: ['path', 'content'],
      properties: { path: { type: 'string' }, content: { type: 'string' }, encoding: { type: 'string' } },
    },
  },
  {
    name: 'patch',
    toolset: 'file',
    ...ACTS,
    description:
      'Edit files. Give path, old_string (unique unless replace_all) and new_string; or mode=patch with a V4A patch for several edits at once.',
    inputSchema: {
      type: 'object',
      properties: {
        path: { type: 'string' },
        old_string: { type: 'string' },
        new_string: { type: 'string' },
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
  },
  {
    name: 'search_files',
    toolset: 'file',
    ...READS,
    description:
      'Search contents by regex, or with target=files list files by glob, newest first. Respects .gitignore.',
    inputSchema: {
      type: 'object',
      required: ['pattern'],
      properties: {
        pattern: { type: 'string' },
        target: { type: 'string', enum: ['content', 'files'] },
        path: { type: 'string' },
        file_glob: { type: 'string', description: 'Such as *.py' },
        limit: { type: 'integer', description: 'Default 50' },
        offset: { type: 'integer' },
        output_mode: { type: 'string', enum: ['content', 'files_only', 'count'] },
        context: { type: 'integer', description: 'Lines around a match' },
        encoding: { type: 'string' },
      },
    },
  },
  {
    name: 'execute_code',
    toolset: 'code_execution',
    ...ACTS,
    description:
      'Run a script and get what it prints. Use it for many calls or large results: terminal, the file tools and each mcp__ tool are functions in it, as in read_file(path="a"), which give the parsed result or {"error"}. No state carries over.',
    inputSchema: {
      type: 'object',
      required: ['code'],
      properties: { code: { type: 'string' }, language: { type: 'string', enum: ['python', 'javascript'] } },
    },
  },
];
