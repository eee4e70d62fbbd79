// The browser tools. Each tool is one step in the conversation's browser session.
import type { Config } from '../../config/load.js';
import type { Home } from '../../lib/home.js';
import { perObject } from '../../lib/once.js';
import type { ToolContext } from '../context.js';
import { type DefinedTool, defineTool } from '../define.js';
import { browserNeeds, findChromium } from './chromium.js';

const TEXT = { type: 'string' } as const;
const FLAG = { type: 'boolean' } as const;
const REF = { type: 'string', description: 'From the last snapshot, such as @e5' } as const;
const NONE = { type: 'object', required: [], properties: {} } as const;

/** Looked for once under each config, and not once for each tool. */
const hasChromium = perObject((config: Config) => perObject((home: Home) => !!findChromium(config, home)));

const COMMON = {
  toolset: 'browser',
  optIn: true,
  order: 'toolset',
  quotes: 'the browser',
  offer: (config: Config, home: Home) => ({ needs: hasChromium(config)(home) ? undefined : browserNeeds(config) }),
} as const;
const LOOKS = { ...COMMON, hints: { readOnlyHint: true } };
const ACTS = { ...COMMON, hints: { readOnlyHint: false } };

const steps = (): Promise<typeof import('./steps.js')> => import('./steps.js');

export const BROWSER_TOOLS: readonly DefinedTool<ToolContext>[] = [
  defineTool({
    name: 'browser_navigate',
    ...ACTS,
    description: 'Open a page and get its snapshot. Use the browser for pages that need scripts or input.',
    parameters: { type: 'object', required: ['url'], properties: { url: TEXT } },
    plan: async ({ url }, context) => (await steps()).planNavigate(url, context),
  }),
  defineTool({
    name: 'browser_snapshot',
    ...LOOKS,
    description: 'The page as an accessibility tree with refs. A long one shows only its controls unless full is set.',
    parameters: { ...NONE, properties: { full: FLAG } },
    plan: async ({ full = false }, context) => (await steps()).planSnapshot(full, context),
  }),
  defineTool({
    name: 'browser_click',
    ...ACTS,
    description: 'Click an element.',
    parameters: { type: 'object', required: ['ref'], properties: { ref: REF } },
    plan: async ({ ref }, context) => (await steps()).planClick(ref, context),
  }),
  defineTool({
    name: 'browser_type',
    ...ACTS,
    description: "Replace a field's text, or pick a drop-down's option by its label.",
    parameters: { type: 'object', required: ['ref', 'text'], properties: { ref: REF, text: TEXT } },
    plan: async ({ ref, text }, context) => (await steps()).planType(ref, text, context),
  }),
  defineTool({
    name: 'browser_scroll',
    ...LOOKS,
    description: 'Scroll by most of a screen.',
    parameters: {
      type: 'object',
      required: ['direction'],
      properties: { direction: { ...TEXT, enum: ['up', 'down'] } },
    },
    plan: async ({ direction }, context) => (await steps()).planScroll(direction, context),
  }),
  defineTool({
    name: 'browser_back',
    ...ACTS,
    description: 'Go back one page.',
    parameters: NONE,
    plan: async (_args, context) => (await steps()).planBack(context),
  }),
  defineTool({
    name: 'browser_press',
    ...ACTS,
    description: 'Press a key, such as Enter.',
    parameters: { type: 'object', required: ['key'], properties: { key: TEXT } },
    plan: async ({ key }, context) => (await steps()).planPress(key, context),
  }),
  defineTool({
    name: 'browser_get_images',
    ...LOOKS,
    description: "List the page's images.",
    parameters: NONE,
    plan: async (_args, context) => (await steps()).planImages(context),
  }),
  defineTool({
    name: 'browser_vision',
    ...LOOKS,
    description: 'Answer a question from a screenshot. annotate labels the controls with their refs.',
    parameters: { type: 'object', required: ['question'], properties: { question: TEXT, annotate: FLAG } },
    plan: async ({ question, annotate = false }, context) => (await steps()).planVision(question, annotate, context),
  }),
  defineTool({
    name: 'browser_console',
    ...ACTS,
    description: "Read the page's console and errors, or evaluate a JavaScript expression in it.",
    parameters: { ...NONE, properties: { clear: FLAG, expression: TEXT } },
    plan: async ({ expression, clear = false }, context) => (await steps()).planConsole(expression, clear, context),
  }),
];
