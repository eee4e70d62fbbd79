import type { Host } from '../../../host.js';
import { errorCode, errorMessage } from '../../../lib/errors.js';
import { counted, oneLine, visible } from '../../../lib/text.js';
import { listToolsets, switchTools, type ToolsetReport } from '../../../servers/toolsets.js';
import { askOne, askSome, type Item } from '../ask/menus.js';
import type { Invocation } from '../command.js';
import { table } from '../format.js';
import { configure } from './servers/change.js';

/** No toolset has a space at its start. */
const [WHOLE_TOOLSETS, DONE] = [' toolsets', ' done'];

export async function list(invocation: Invocation, flags: { json?: boolean; summary?: boolean }): Promise<void> {
  const toolsets = listToolsets(await invocation.openHost());
  if (flags.json) return invocation.printJson(toolsets);
  const rows = toolsets.flatMap((toolset) => [
    summary(toolset),
    ...((!flags.summary && toolset.tools) || []).map(({ id, enabled, needs }) => [
      `  ${visible(oneLine(id, 128))}`,
      needs ? 'not set up' : enabled && toolset.enabled ? 'on' : 'off',
      needs ?? '',
    ]),
  ]);
  invocation.print(table(rows));
}

export async function turn(invocation: Invocation, words: readonly string[], on: boolean): Promise<void> {
  invocation.requireOwner('switch tools on or off');
  const host = await invocation.openHost();
  const changes = words.map((name) => ({ name, on }));
  await switchTools(host, changes, invocation.signal);
  invocation.print(`${on ? 'Enabled' : 'Disabled'} ${words.join(', ')}.`);
  for (const { name, toolset, needs } of on ? host.builtinTools() : []) {
    if (needs && (words.includes(name) || words.includes(toolset)))
      invocation.tell(`${name} is not offered yet. ${needs}`);
  }
  for (const { server, enabled } of on ? listToolsets(host) : []) {
    if (enabled || !words.some((word) => word.startsWith(`${server}:`))) continue;
    invocation.tell(`${server} itself is off. Run: postern tools enable ${server}`);
  }
}

/** Without a terminal, it lists them. Each checklist is saved as it is left. */
export async function picker(invocation: Invocation, flags: { summary?: boolean }): Promise<void> {
  if (!invocation.interactive || flags.summary) return list(invocation, flags);
  invocation.requireOwner('switch tools on or off');
  const { signal, tell } = invocation;
  const host = await invocation.openHost();
  while (!signal.aborted) {
    const toolsets = listToolsets(host);
    const labels = table(toolsets.map(summary)).split('\n');
    const items = [
      { value: WHOLE_TOOLSETS, label: 'Switch whole toolsets' },
      ...toolsets.map(({ name }, at) => ({ value: name, label: labels[at] ?? name })),
      { value: DONE, label: 'Done' },
    ];
    const picked = await askOne('Toolsets (pick one to choose its tools)', items, signal).catch((error: unknown) => {
      if (errorCode(error) === 'cancelled') return DONE;
      throw error;
    });
    if (picked === DONE) return;
    await edit(invocation, host, toolsets, picked).catch((error: unknown) => {
      signal.throwIfAborted();
      tell(host.redactor.redact(errorMessage(error)));
    });
  }
}

async function edit(invocation: Invocation, host: Host, all: readonly ToolsetReport[], picked: string): Promise<void> {
  const toolset = all.find(({ name }) => name === picked);
  if (toolset?.server) return configure(invocation, toolset.server, host);
  const switches = toolset?.tools?.map(({ name, enabled }) => ({ name, enabled: enabled && toolset.enabled })) ?? all;
  const items = switches.map(({ name, enabled }): Item & { ticked: boolean } => ({
    value: name,
    label: name,
    ticked: enabled,
  }));
  const chosen = await askSome(toolset ? `Tools of ${picked}` : 'Toolsets that are on', items, invocation.signal);
  // Every built-in tool is set, since the first may share its name with the toolset and switch the rest too.
  const changes = switches
    .filter(({ name, enabled }) => toolset || enabled !== chosen.includes(name))
    .map(({ name }) => ({ name, on: chosen.includes(name) }));
  await switchTools(host, changes, invocation.signal);
}

function summary({ name, enabled, tools }: ToolsetReport): string[] {
  const on = tools?.filter((tool) => tool.enabled && enabled && !tool.needs).length;
  const count = tools ? `${on} of ${counted(tools.length, 'tool')}` : 'tools not known yet';
  const needs = tools?.find((tool) => tool.needs)?.needs;
  return [visible(oneLine(name, 80)), enabled ? 'on' : 'off', needs ? `${count}. ${needs}` : count];
}

export async function search(
  invocation: Invocation,
  query: string,
  flags: { limit?: number; json?: boolean },
): Promise<void> {
  const host = await invocation.openHost();
  const unseen = host.config.settings.servers.filter(({ name, enabled }) => enabled && !host.servers.inspect(name));
  for (const { name } of unseen)
    invocation.tell(`The tools of ${name} are not known yet. Run: postern mcp test ${name}`);
  const tools = await host.toolbox.search(host.owner(), query, flags.limit);
  if (flags.json) invocation.printJson({ tools });
  else if (tools.length === 0) invocation.tell('No tool matches. Try other words, or see: postern tools list');
  else invocation.print(table(tools.map(({ name, description }) => [name, oneLine(description, 100)])));
}
