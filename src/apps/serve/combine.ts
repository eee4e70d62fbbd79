import type { Offering, Service } from './service.js';

/** Several services as one. Lists are joined, and a request goes to the first that has what it names. */
export function combine(services: readonly Service[]): Service {
  return {
    legacyOnly: services.some((service) => service.legacyOnly),
    experimental: Object.assign({}, ...services.map((service) => service.experimental)),
    toolListMeta: () => Object.assign({}, ...services.map((service) => service.toolListMeta?.())),
    open: (client, outlet) => combineOfferings(services.map((service) => service.open(client, outlet))),
  };
}

function combineOfferings(parts: readonly Offering[]): Offering {
  const tools = parts.flatMap((part) => part.tools ?? []);
  const resources = parts.flatMap((part) => part.resources ?? []);
  const prompts = parts.flatMap((part) => part.prompts ?? []);
  const completing = parts.filter((part) => part.complete);
  return {
    tools: tools[0] && {
      list: (signal) => all(tools, (part) => part.list(signal)),
      call: (...request) => first(tools, (part) => part.call(...request)),
    },
    resources: resources[0] && {
      list: (exchange) => all(resources, (part) => part.list(exchange)),
      templates: (exchange) => all(resources, (part) => part.templates(exchange)),
      read: (...request) => first(resources, (part) => part.read(...request)),
      subscribe: async (...request) => (await first(resources, (part) => part.subscribe(...request))) ?? false,
    },
    prompts: prompts[0] && {
      list: (signal) => all(prompts, (part) => part.list(signal)),
      get: (...request) => first(prompts, (part) => part.get(...request)),
    },
    complete: completing[0] && ((...request) => first(completing, async (part) => part.complete?.(...request))),
    instructions: () => parts.flatMap((part) => part.instructions?.() || []).join('\n\n'),
    onNotification(method, params) {
      for (const part of parts) part.onNotification?.(method, params);
    },
  };
}

async function all<Part, Item>(parts: Part[], list: (part: Part) => Promise<readonly Item[]>): Promise<Item[]> {
  return (await Promise.all(parts.map(list))).flat(1);
}

async function first<Part, Found>(parts: Part[], look: (part: Part) => Promise<Found>): Promise<Found | undefined> {
  for (const part of parts) {
    const found = await look(part);
    if (found) return found;
  }
  return undefined;
}
