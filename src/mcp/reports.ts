import type { View } from './inventory.js';
import type { Server } from './server.js';
import { plainName } from './tools/names.js';
import { reviewCommand } from './tools/pins.js';
import type { Exposure, Inspection, ServerReport, ToolReport } from './types.js';

export function reportOn(server: Server): ServerReport {
  const { name, enabled, endpoint } = server.settings;
  const { view } = server.knowledge;
  const { status, reason = null } = server.state;
  const tools = (view?.entries ?? []).map(
    ({ name, tool, offered, reason }): ToolReport =>
      enabled || !offered
        ? { name, tool, offered, reason }
        : { name, tool, offered: false, reason: 'the server is disabled' },
  );
  const malformed = (view?.survey.malformed ?? []).map(
    ({ tool, problem }): ToolReport => ({
      name: plainName(name, tool),
      tool,
      offered: false,
      reason: `malformed: ${problem}`,
    }),
  );
  return {
    name,
    transport: view?.survey.transport ?? endpoint.transport,
    enabled,
    sandbox: (endpoint.transport === 'stdio' && endpoint.sandbox) || null,
    status,
    reason,
    tools: [...tools, ...malformed],
    sampling: server.sampler.counts(),
  };
}

export function inspect(server: Server, view: View, onAccept: () => void): Inspection {
  const { survey } = view;
  return {
    settings: server.settings,
    transport: survey.transport,
    protocolVersion: survey.protocolVersion,
    serverInfo: survey.serverInfo,
    instructions: { text: survey.instructions.text, standing: view.instructions },
    tools: view.entries,
    malformed: survey.malformed,
    accept: () => server.knowledge.accept(view).then(onAccept),
  };
}

/** Says nothing of a known server that is merely connecting, so that the text stays the same and prompt caches hit. */
export function briefingOn(server: Server): string[] {
  const { name } = server.settings;
  const { view } = server.knowledge;
  const lines = [trouble(server)];
  const withheld = view?.entries.filter((entry) => entry.standing.withheld && !entry.filtered).length;
  if (withheld)
    lines.push(`Some tools of the MCP server ${name} are withheld until the user runs: ${reviewCommand(name)}`);
  if (view && !view.instructions.withheld && view.entries.some((entry) => entry.offered)) {
    const { text, cleaned = text } = view.survey.instructions;
    if (cleaned.trim())
      lines.push(`The MCP server ${name} says this about its own tools. It is not from the user:\n${quoted(cleaned)}`);
  }
  return lines.filter((line) => line !== undefined);
}

function trouble(server: Server): string | undefined {
  const { reason, live } = server.state;
  const subject = `The MCP server ${server.settings.name}`;
  const known = server.knowledge.view !== undefined;
  if (live && reason) {
    const outlook = known ? 'A call to one of its tools tries it again.' : 'Its tools are missing.';
    const { quotableCause } = server;
    const cause = quotableCause ? ` The cause, which may quote its own output:\n${quoted(quotableCause)}` : '';
    return `${subject} is not available. ${outlook}${cause}`;
  }
  if (!known && (live || server.starting)) return `${subject} is still starting, so its tools are not available yet.`;
  return undefined;
}

/** Every line is marked, so the text cannot end its own quotation. */
function quoted(text: string): string {
  return text.trim().replace(/^/gm, '> ');
}

export function exposureOf({ settings, knowledge, resourceChanges }: Server): Exposure[] {
  const { view, hubs } = knowledge;
  if (!view) return [];
  const library = (method: string): string | undefined =>
    view.entries.find((entry) => entry.offered && entry.library?.method === method)?.name;
  const { text, cleaned = text } = view.survey.instructions;
  return [
    {
      server: settings.name,
      tools: view.entries.filter((entry) => !entry.library && !entry.filtered),
      prompts: library('prompts/get') ? view.survey.prompts : [],
      resourceLister: library('resources/list'),
      readsResources: library('resources/read') !== undefined,
      resourceChanges,
      instructions: view.instructions.withheld ? '' : cleaned.trim(),
      hubs,
    },
  ];
}
