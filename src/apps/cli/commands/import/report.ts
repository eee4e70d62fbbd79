import { CLIENT_NAMES } from '../../../../import/clients.js';
import type { ImportPlan } from '../../../../import/index.js';
import type { Outcome, PlannedServer } from '../../../../import/plan.js';
import type { JsonObject } from '../../../../lib/json.js';
import { onOneLine } from '../../../../servers/entry.js';

const LABELS: Readonly<Record<Outcome, string>> = {
  new: '+ NAME',
  present: '= NAME is already there',
  conflict: '! NAME conflicts with a different server of that name',
  skipped: '- NAME is skipped',
  refused: 'x NAME is refused',
};

export function planLines({ sources, servers, steps }: ImportPlan): string[] {
  const bySource = sources.flatMap(({ file, client, notes }) => {
    const own = servers.filter((server) => server.file === file);
    return [
      client ? `${file} (${CLIENT_NAMES[client]})` : file,
      ...(own.length > 0 ? own.flatMap(serverLines) : ['  no servers']),
      ...notes.map((note) => `  note: ${note}`),
    ];
  });
  const extras = steps.map(({ text, apply }) => `  ${apply ? '+' : '-'} ${text}`);
  return [...bySource, ...(extras.length > 0 ? ['Also from Hermes', ...extras] : [])].map(onOneLine);
}

function serverLines({ name, outcome, enabled, shown, notes }: PlannedServer): string[] {
  const heading = LABELS[outcome].split('NAME').join(enabled ? name : `${name} (disabled)`);
  const details = [...(outcome === 'present' ? [] : shown), ...notes.map((note) => `note: ${note}`)];
  return [`  ${heading}`, ...details.map((line) => `      ${line}`)];
}

export function planJson({ servers, steps }: ImportPlan, saved: readonly PlannedServer[] | undefined): JsonObject {
  return {
    servers: servers.map((server) => {
      const { name, file, transport, enabled, outcome, entry, notes } = server;
      return {
        name,
        file,
        transport,
        enabled,
        outcome,
        saved: saved?.includes(server) === true,
        entry,
        notes: [...notes],
      };
    }),
    other: steps.map(({ text, apply }) => ({ text, saved: saved !== undefined && apply !== undefined })),
  };
}
