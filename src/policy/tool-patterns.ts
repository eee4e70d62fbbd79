import { matchesGlob } from '../lib/text.js';

const cleaned = (name: string): string => name.replace(/[^A-Za-z0-9_]/g, '_');

/**
 * Whether a name or glob that the owner wrote means this tool: by the server's own name for it, or as
 * `mcp__server__tool` or the older `mcp_server_tool`. The prefixed forms count only for a pattern that starts with
 * `mcp_`, or `*git*` would match every tool of a server called `github`. `shown` is the name that a model sees,
 * which may be shortened or tagged.
 */
export function matchesTool(pattern: string, server: string, tool: string, shown?: string): boolean {
  const spellings = [tool];
  if (pattern.startsWith('mcp_')) {
    if (shown) spellings.push(shown);
    for (const owner of [server, cleaned(server)]) {
      for (const name of [tool, cleaned(tool)]) spellings.push(`mcp__${owner}__${name}`, `mcp_${owner}_${name}`);
    }
  }
  return spellings.some((spelling) => spelling === pattern || matchesGlob(pattern, spelling));
}
