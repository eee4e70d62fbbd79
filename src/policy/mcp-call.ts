// Judges a call to an MCP tool.
import { isJsonObject, type Json, type JsonObject } from '../lib/json.js';
import type { Finding } from '../types/findings.js';
import type { ToolHints } from '../types/tools.js';
import { destructiveSql } from './sql.js';
import { matchesTool } from './tool-patterns.js';
import { wordSet, wordsOf } from './words.js';

export interface McpCall {
  readonly server: string;
  /** The server's own name for the tool. */
  readonly tool: string;
  /** The name that a model sees, which the owner's patterns may use. */
  readonly name?: string;
  readonly hints: ToolHints;
  /** Left out to learn whether every call of the tool will ask. */
  readonly args?: JsonObject;
  /** Set while its definition awaits review. */
  readonly review?: { readonly reason: string };
}

export interface McpCallRules {
  readonly trust: 'full' | 'standard' | 'untrusted';
  readonly ask: readonly string[];
  readonly allow: readonly string[];
}

const DESTRUCTIVE = wordSet(`
  delete del remove rm rmdir unlink drop destroy erase wipe purge prune truncate shred trash discard clear flush reset
  overwrite revoke kill terminate shutdown reboot uninstall teardown deprovision decommission deregister evict
  rollback cleanup nuke expunge`);
/** `deleteall` and `bulkremove`, but not `deleted`. */
const RUN_TOGETHER = /^(?:batch|bulk|force)?(?:delete|remove|destroy|purge)(?!(?:e?[dr]|s)$)/;
const DRAGGING = /drag[-_]?(?:and|n)?[-_]?drop|drop[-_]?down/gi;
const DESTRUCTIVE_CHINESE = /删除|刪除|移除|清空|清除|销毁|銷毀|重置|卸载/;
/** `get_delete_status` and `list_trash` only look, unless the name goes on with `and`. */
const LOOKING = wordSet('get list search find describe show view count preview check is can');
const JOINING = wordSet('and then or');
/** Arguments that are stored or sent, never run: a migration being written to a file, the body of a message. */
const PROSE = wordSet(
  'content contents body message title description comment note notes text old new summary thought',
);
const SQL = wordSet('sql query queries statement statements ddl dml cypher');

/** Why a call to an MCP tool needs a yes. The owner's `tools.ask` beats `tools.allow`, and both beat the trust level. */
export function judgeMcpCall(call: McpCall, rules: McpCallRules): Finding[] {
  const { server, tool, hints } = call;
  const listed = (patterns: readonly string[]): string | undefined =>
    patterns.find((pattern) => matchesTool(pattern, server, tool, call.name));
  const asked = listed(rules.ask);
  if (asked !== undefined) {
    return [{ rule: 'mcp-ask', reason: `${tool} matches "${asked}" in tools.ask of ${server}`, level: 'ask-always' }];
  }
  if (rules.trust === 'full' || listed(rules.allow) !== undefined) return [];

  const findings: Finding[] = [];
  const ask = (rule: string, reason: string): void => void findings.push({ rule, reason, level: 'ask' });
  if (call.review) ask('mcp-unreviewed', call.review.reason);
  if (hints.destructiveHint === true) ask('mcp-destructive', `${server} declares that ${tool} is destructive`);
  if (hints.readOnlyHint === true) return findings;
  if (rules.trust === 'untrusted')
    ask('mcp-untrusted', `${server} is untrusted, and ${tool} is not declared read-only`);
  const word = hints.destructiveHint === true ? undefined : destructiveWord(tool);
  if (word) ask('mcp-destructive-name', `the name ${tool} says "${word}"`);
  const statement = call.args && destructiveArgument(tool, call.args);
  if (statement) ask('mcp-destructive-sql', `an argument is an SQL ${statement} statement`);
  return findings;
}

function destructiveWord(tool: string): string | undefined {
  const words = wordsOf(tool.replace(DRAGGING, ''));
  let looking = false;
  for (const [index, word] of words.entries()) {
    if (LOOKING.has(word) && index < 2) looking = true;
    if (JOINING.has(word)) looking = false;
    // In `list_delete` the list is what goes.
    const endsInVerb = index === words.length - 1 && (word === 'delete' || word === 'remove');
    if (endsInVerb || (!looking && (DESTRUCTIVE.has(word) || RUN_TOGETHER.test(word)))) return word;
  }
  return DESTRUCTIVE_CHINESE.exec(tool)?.[0];
}

function destructiveArgument(tool: string, args: JsonObject): string | undefined {
  const runsSql = wordsOf(tool).some((word) => SQL.has(word) || word === 'execute');
  const pending: [string, Json | undefined][] = Object.entries(args);
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [key, value] = next;
    if (Array.isArray(value)) for (const item of value) pending.push([key, item]);
    else if (isJsonObject(value)) for (const entry of Object.entries(value)) pending.push(entry);
    else if (typeof value === 'string') {
      const kind = destructiveSql(value, /sql|^statements?$/i.test(key));
      const words = kind ? wordsOf(key) : [];
      const stored = !runsSql && words.some((word) => PROSE.has(word)) && !words.some((word) => SQL.has(word));
      if (kind && !stored) return kind;
    }
  }
  return undefined;
}
