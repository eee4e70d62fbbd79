import { variableName } from '../config/secrets.js';
import { escapeTemplate } from '../config/template.js';
import type { JsonObject } from '../lib/json.js';
import type { Client } from './clients.js';

/** `${...}`, opencode's `{env:X}` and `{file:X}`, and a bare `$X`. */
const PLACEHOLDER =
  /\$\{\{\s*([^{}]{1,200}?)\s*\}\}|\$\{([^{}]{1,500})\}|\{((?:env|file):[^{}]{1,500})\}|\$([A-Za-z_]\w*)/g;
const FROM_ENVIRONMENT = /^(?:env[:.]|process\.env\.|localEnv:|secrets\.)([A-Za-z_]\w*)$/;
/** A value that is only `$NAME` means the variable, whichever client it was written for. */
const LONE_VARIABLE = /^(?:Bearer )?\$[A-Z_][A-Z\d_]*$/;
const PROJECT_FOLDER = /^(?:workspaceRoot|workspaceFolder(?::.*)?|cwd|CLAUDE_PROJECT_DIR)$/;

export interface Origin {
  readonly client: Client;
  /** VS Code's `inputs`. */
  readonly inputs: readonly JsonObject[];
  /** The folder of the Claude Code plugin that the file is part of. */
  readonly pluginRoot?: string;
}

/**
 * Another client's placeholders in postern's spelling. One that has no counterpart becomes a variable for the owner
 * to set, and is noted, so that the server fails by that name instead of being sent the placeholder.
 */
export function translatePlaceholders(text: string, origin: Origin, note: (text: string) => void): string {
  return text.replace(PLACEHOLDER, (source, doubled?: string, braced?: string, opencode?: string, bare?: string) => {
    if (bare) return origin.client === 'gemini' || LONE_VARIABLE.test(text) ? `\${${bare}}` : source;
    const body = doubled ?? braced ?? opencode ?? '';
    const variable = FROM_ENVIRONMENT.exec(body)?.[1];
    if (variable) return `\${${variable}}`;
    if (PROJECT_FOLDER.test(body)) return '${workspaceFolder}';
    if (body === 'CLAUDE_PLUGIN_ROOT' && origin.pluginRoot) return escapeTemplate(origin.pluginRoot);
    // Our own forms pass, as do a shell's, such as ${1} and ${name%.txt}. So does ${cmd:...}, to be refused.
    if (!/^(?!cmd:|env:)[A-Za-z_]+(?::[^-+=?\d]|\.\w)/.test(body)) return source;

    const name = variableName(body);
    const input = origin.inputs.find(({ id }) => `input:${id}` === body);
    const fallback = input?.password !== true && typeof input?.default === 'string' ? input.default : '';
    const about = input?.description ? ` (${input.description})` : '';
    note(`${source}${about} cannot be translated, and is now the variable ${name}`);
    return /^[^{}]+$/.test(fallback) ? `\${${name}:-${fallback}}` : `\${${name}}`;
  });
}
