// Each client's ways to switch off a server or restrict its tools, read as rules.
// The clients' keys differ, so every reader gets every file, and a wrong guess at the client loses no restriction.
import { basename } from 'node:path';
import { asNumber, asObject, asText, isJsonObject, type Json, type JsonObject } from '../lib/json.js';
import { matchesGlob } from '../lib/text.js';
import { afterPrefix, type Effect, type Rule, type RuleList } from './limits.js';

/** A server as the other client lists it. */
export interface Listed {
  readonly name: string;
  readonly raw: JsonObject;
  readonly file: string;
  /** The names of all the servers in that file. */
  readonly among: readonly string[];
}

const INCLUDING = ['includeTools', 'enabled_tools', 'allowedTools', 'tools'];
const EXCLUDING = ['excludeTools', 'disabled_tools', 'disabledTools'];
/** The fields of an entry that `entryRules` answers for. */
export const RULE_FIELDS = ['enabled', 'disabled', 'default_tools_approval_mode', ...INCLUDING, ...EXCLUDING];

const DECISIONS = new Map<Json | undefined, Effect>([
  [true, 'allow'],
  ['allow', 'allow'],
  ['ask', 'ask'],
  ['ask_user', 'ask'],
  ['confirm', 'ask'],
]);

/** What an entry says of itself. */
export function entryRules(raw: JsonObject): Rule[][] {
  const says = (key: string, words: RegExp): Rule[] => when(words.test(String(raw[key])), 'off', key);
  const byTool = Object.entries(asObject(raw.tools)).flatMap(([tool, value]): Rule[][] => {
    const key = `tools.${tool}`;
    if (Array.isArray(value) && tool === 'include') return [only(texts(value), key)];
    if (Array.isArray(value) && (tool === 'exclude' || tool === 'ask'))
      return [each(tool === 'ask' ? 'ask' : 'deny', texts(value), key)];
    if (!isJsonObject(value)) return [[{ effect: value === false ? 'deny' : 'left', tool, key }]];
    return Object.entries(value).map(([field, setting]) => {
      const asks = field === 'approval_mode' && setting !== 'approve' && setting !== 'auto';
      const effect = asks ? 'ask' : field === 'enabled' && setting === false ? 'deny' : 'left';
      return [{ effect, tool, key: `${key}.${field}` }];
    });
  });
  const mode = asText(raw.default_tools_approval_mode) ?? 'auto';
  const effect = mode === 'approve' ? 'left' : mode === 'writes' ? 'ask-writes' : 'ask';
  // Gemini CLI lets `name(arguments)` stand for the name.
  const names = (key: string): string[] => texts(raw[key]).map((tool) => tool.replace(/\(.*/s, ''));
  return [
    [...says('enabled', /^(?:false|no|off|0)$/i), ...says('disabled', /^(?:true|yes|on|1)$/i)],
    when(mode !== 'auto', effect, 'default_tools_approval_mode'),
    ...INCLUDING.filter((key) => Array.isArray(raw[key]) || asText(raw[key])).map((key) => only(names(key), key)),
    ...EXCLUDING.map((key) => each('deny', names(key), key)),
    ...byTool,
  ];
}

/** What a file of settings says of a server, outside the server's entry. */
export function settingsRules(data: JsonObject, server: Listed): RuleList['rules'][] {
  return [claudeCode, gemini, opencode, cursor, vscode, zed, hermes].flatMap((read) => read(data, server));
}

function claudeCode(data: JsonObject, { name, raw, file }: Listed): Rule[][] {
  const own = `mcp__${sanitised(name)}`;
  const tools = (list: string): string[] =>
    texts(asObject(data.permissions)[list]).flatMap((glob) => (glob === own ? ['*'] : afterPrefix(glob, `${own}__`)));
  const spelt = (list: string): string[] => tools(list).flatMap((tool) => spellings(name, tool));
  const isIt = ({ serverName, serverCommand, serverUrl }: JsonObject): boolean =>
    serverName === name ||
    (serverCommand !== undefined &&
      texts(serverCommand).join('\0') === texts([raw.command ?? '', raw.args ?? []].flat()).join('\0')) ||
    (typeof serverUrl === 'string' && typeof raw.url === 'string' && matchesGlob(serverUrl, raw.url));
  const lists = (key: string): boolean => objects(data[key]).some(isIt);
  const names = (key: string): boolean => texts(data[key]).includes(name);
  return [
    when(names('disabledMcpServers'), 'off', 'disabledMcpServers'),
    when(names('disabledMcpjsonServers') && basename(file) !== '.claude.json', 'off', 'disabledMcpjsonServers'),
    when(lists('deniedMcpServers'), 'off', 'deniedMcpServers'),
    when(Array.isArray(data.allowedMcpServers) && !lists('allowedMcpServers'), 'off', 'allowedMcpServers'),
    each('deny', spelt('deny'), 'permissions.deny'),
    each('ask', spelt('ask'), 'permissions.ask'),
    each('left', tools('allow'), 'permissions.allow'),
  ];
}

function gemini(data: JsonObject, { name }: Listed): Rule[][] {
  const isIt = (id: string): boolean => id.trim().toLowerCase() === name.trim().toLowerCase();
  const { allowed = data.allowMCPServers, excluded = data.excludeMCPServers } = asObject(data.mcp);
  const prefixed = (glob: string): string[] =>
    [`mcp_${name}_`, `${name}__`].flatMap((prefix) => afterPrefix(glob, prefix));
  // A name with no server in it holds for the tools of all.
  const meant = (list: Json | undefined): string[] =>
    texts(list).flatMap((tool) => (/^mcp_|__|\(/.test(tool) ? prefixed(tool) : [tool]));
  const { exclude = data.excludeTools, confirmationRequired } = asObject(data.tools);
  const policies = objects(data.rule)
    .filter(({ modes, interactive }) => interactive !== false && (!modes || texts(modes).includes('default')))
    .sort((a, b) => (asNumber(a.priority) ?? 0) - (asNumber(b.priority) ?? 0))
    .flatMap(({ mcpName, toolName, decision, ...rest }) => {
      if (mcpName !== undefined && mcpName !== name && mcpName !== '*') return [];
      const isForShell = rest.commandPrefix !== undefined || rest.commandRegex !== undefined;
      const named = texts(toolName ?? (isForShell ? [] : '*'));
      const tools = mcpName === undefined ? named.flatMap(prefixed) : named;
      const isConditional = ['argsPattern', 'toolAnnotations', 'subagent'].some((key) => key in rest);
      return decided(decision, tools, 'a policy rule', isConditional);
    });
  const enablement = Object.entries(asObject(data[GEMINI_ENABLEMENT]));
  return [
    when(Array.isArray(allowed) && !texts(allowed).some(isIt), 'off', 'mcp.allowed'),
    when(texts(excluded).some(isIt), 'off', 'mcp.excluded'),
    when(asObject(asObject(data.admin).mcp).enabled === false, 'off', 'admin.mcp.enabled'),
    when(
      enablement.some(([id, state]) => isIt(id) && asObject(state).enabled === false),
      'off',
      '"enabled": false',
    ),
    each('deny', meant(exclude), 'tools.exclude'),
    each('ask', meant(confirmationRequired), 'tools.confirmationRequired'),
    policies,
  ];
}

/** The keys under which the content of files with no keys of their own is handed over. */
export const GEMINI_ENABLEMENT = 'mcp-server-enablement.json';
export const CURSOR_DISABLED = 'mcp-disabled.json';

function opencode(data: JsonObject, { name }: Listed): Rule[][] {
  const rule = (glob: string, decision: Json | undefined, key: string, resource = '*'): Rule[] => {
    const tools = afterPrefix(glob, `${sanitised(name)}_`);
    const spelt = DECISIONS.get(decision) === 'allow' ? tools : tools.flatMap((tool) => spellings(name, tool));
    return decided(decision, spelt, key, resource !== '*');
  };
  const rulesIn = ({ tools, permission, permissions }: JsonObject, at = ''): Rule[] => [
    ...Object.entries(asObject(tools)).flatMap(([glob, on]) =>
      typeof on === 'boolean' ? rule(glob, on, `${at}tools`) : [],
    ),
    ...Object.entries(typeof permission === 'string' ? { '*': permission } : asObject(permission)).flatMap(
      ([glob, value]) =>
        Object.entries(isJsonObject(value) ? value : { '*': value }).flatMap(([resource, decision]) =>
          rule(glob, decision, `${at}permission`, resource),
        ),
    ),
    ...objects(Array.isArray(permissions) ? permissions : []).flatMap(({ action, effect, resource }) =>
      rule(asText(action) ?? '', effect, `${at}permissions`, asText(resource)),
    ),
  ];
  const usual = asText(data.default_agent) ?? 'build';
  const byAgent = ['agent', 'agents'].flatMap((key) =>
    Object.entries(asObject(data[key])).flatMap(([agent, settings]) =>
      rulesIn(asObject(settings), `${key}.${agent}.`).map(
        (found): Rule => (agent === usual ? found : { ...found, effect: 'left' }),
      ),
    ),
  );
  const policies = [asObject(data.experimental).policies, data.policies].flatMap(objects);
  const onServer = policies.findLast(({ action, resource }) =>
    action === 'mcp.use'
      ? matchesGlob(`${resource}`, name)
      : action === 'integration.use' && `${resource}`.startsWith('mcp:') && matchesGlob(`${resource}`, `mcp:${name}`),
  );
  return [
    [...rulesIn(data), ...byAgent],
    when(onServer?.effect === 'deny', 'off', 'policies'),
    policies.flatMap(({ action, resource, effect }) => {
      const [, glob = '', value] = /^([^:]*)(?::(.*))?/s.exec(`${resource}`) ?? [];
      return action === 'tool.use' ? rule(glob, effect, 'policies', value) : [];
    }),
  ];
}

function cursor(data: JsonObject, { name }: Listed): Rule[][] {
  const denied = texts(asObject(data.permissions).deny).flatMap((text) => {
    const [, server, tool = '*'] = /^Mcp\(([^:]+)(?::(.+))?\)$/.exec(text) ?? [];
    return server && matchesGlob(server, name) ? [tool] : [];
  });
  const isIt = (written: string): boolean => {
    const id = written.replace(/::.*/s, '');
    return id === name || id === `user-${name}` || (id.startsWith('project-') && id.endsWith(`-${name}`));
  };
  return [
    each('deny', denied, 'permissions.deny'),
    ...[CURSOR_DISABLED, 'cursor/disabledMcpServers', 'cursor/disabledGlobalMcpServers'].map((key) =>
      when(texts(data[key]).some(isIt), 'off', 'the list of disabled servers'),
    ),
  ];
}

function vscode(data: JsonObject, { name }: Listed): Rule[][] {
  const switches = data['mcp.enablement'];
  const isOff = (pair: Json): boolean => Array.isArray(pair) && `${pair[0]}`.endsWith(`.${name}`) && pair[1] === false;
  const asking = Object.entries(asObject(data['chat.tools.eligibleForAutoApproval'])).flatMap(([tool, eligible]) => {
    if (eligible !== false) return [];
    return tool.includes('/') ? afterPrefix(tool, `${name}/`) : [tool];
  });
  return [
    when(Array.isArray(switches) && switches.some(isOff), 'off', 'mcp.enablement'),
    when(data['chat.mcp.access'] === 'none', 'off', 'chat.mcp.access'),
    when(data['chat.mcp.enabled'] === false, 'off', 'chat.mcp.enabled'),
    each('ask', asking, 'chat.tools.eligibleForAutoApproval'),
  ];
}

function zed(data: JsonObject, { name }: Listed): Rule[][] {
  const { tool_permissions, profiles, default_profile = 'write' } = asObject(data.agent);
  const permissions = asObject(tool_permissions);
  const key = 'agent.tool_permissions';
  const byTool = Object.entries(asObject(permissions.tools)).flatMap(([id, value]) => {
    const { default: decision } = asObject(value);
    return decision === undefined ? [] : decided(decision, afterPrefix(id, `mcp:${name}:`), key);
  });
  const profile = asObject(asObject(profiles)[`${default_profile}`]);
  const ticked = Object.entries(asObject(asObject(asObject(profile.context_servers)[name]).tools));
  const where = `agent.profiles.${default_profile}`;
  return [
    [...(permissions.default ? decided(permissions.default, ['*'], key) : []), ...byTool],
    [
      ...when(profile.enable_all_context_servers === false, 'deny', where),
      ...ticked.flatMap(([tool, on]) => decided(on, [tool], where)),
    ],
  ];
}

function hermes(data: JsonObject, { name, among }: Listed): Rule[][] {
  const disabled = texts(asObject(data.agent).disabled_toolsets);
  const chosen = texts(asObject(data.platform_toolsets).cli);
  // A list that names no server comes with all of them.
  const isLeftOut = chosen.includes('no_mcp') || (!chosen.includes(name) && among.some((one) => chosen.includes(one)));
  return [
    when(disabled.includes(name) || disabled.includes(`mcp-${name}`), 'off', 'agent.disabled_toolsets'),
    when(isLeftOut, 'off', 'platform_toolsets.cli'),
  ];
}

/**
 * A decision of no known name denies. One that holds only for some arguments restricts the whole tool, or lifts nothing.
 * An `allow` lifts an earlier rule, and never spares a question that postern would ask.
 */
function decided(decision: Json | undefined, tools: string[], key: string, isConditional = false): Rule[] {
  const effect = DECISIONS.get(decision) ?? 'deny';
  if (effect !== 'allow') return each(effect, tools, key);
  const named = typeof decision === 'string' ? each('left', tools, `the "allow" of ${key}`) : [];
  return isConditional ? named : [...each('allow', tools, key), ...named];
}

/** Claude Code and opencode write `a.b` as `a_b`, and so does postern's long name for a tool. */
function spellings(server: string, tool: string): string[] {
  return tool.includes('_') ? [tool, `mcp__${server.replace(/\W/g, '_')}__${tool}`] : [tool];
}

function sanitised(name: string): string {
  return name.replace(/[^\w-]/g, '_');
}

function only(tools: string[], key: string): Rule[] {
  return [...each('deny', ['*'], key), ...each('allow', tools, key)];
}

function each(effect: Effect, tools: readonly string[], key: string): Rule[] {
  return tools.map((tool) => ({ effect, tool, key }));
}

function when(holds: boolean, effect: Effect, key: string): Rule[] {
  return each(effect, holds ? ['*'] : [], key);
}

function texts(value: Json | undefined): string[] {
  return [value].flat().filter((item) => typeof item === 'string');
}

function objects(value: Json | undefined): JsonObject[] {
  return [value].flat().filter(isJsonObject);
}
