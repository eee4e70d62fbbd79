import type { JsonObject } from '../../lib/json.js';
import type { Tool } from '../../types/tools.js';

const COMMON = { toolset: 'browser', optIn: true, order: 'toolset', quotes: 'the browser' } as const;
const LOOKS = { ...COMMON, hints: { readOnlyHint: true } };
const ACTS = { ...COMMON, hints: { readOnlyHint: false } };
const TEXT = { type: 'string' };
const FLAG = { type: 'boolean' };
const REF = { type: 'string', description: 'From the last snapshot, such as @e5' };

function takes(required: JsonObject, optional: JsonObject = {}): JsonObject {
  return { type: 'object', required: Object.keys(required), properties: { ...required, ...optional } };
}

export const DEFINITIONS: readonly Tool[] = [
  {
    ...ACTS,
    name: 'browser_navigate',
    description: 'Open a page and get its snapshot. Use the browser for pages that need scripts or input.',
    inputSchema: takes({ url: TEXT }),
  },
  {
    ...LOOKS,
    name: 'browser_snapshot',
    description: 'The page as an accessibility tree with refs. A long one shows only its controls unless full is set.',
    inputSchema: takes({}, { full: FLAG }),
  },
  { ...ACTS, name: 'browser_click', description: 'Click an element.', inputSchema: takes({ ref: REF }) },
  {
    ...ACTS,
    name: 'browser_type',
    description: "Replace a field's text, or pick a drop-down's option by its label.",
    inputSchema: takes({ ref: REF, text: TEXT }),
  },
  {
    ...LOOKS,
    name: 'browser_scroll',
    description: 'Scroll by most of a screen.',
    inputSchema: takes({ direction: { type: 'string', enum: ['up', 'down'] } }),
  },
  { ...ACTS, name: 'browser_back', description: 'Go back one page.', inputSchema: takes({}) },
  { ...ACTS, name: 'browser_press', description: 'Press a key, such as Enter.', inputSchema: takes({ key: TEXT }) },
  { ...LOOKS, name: 'browser_get_images', description: "List the page's images.", inputSchema: takes({}) },
  {
    ...LOOKS,
    name: 'browser_vision',
    description: 'Answer a question from a screenshot. annotate labels the controls with their refs.',
    inputSchema: takes({ question: TEXT }, { annotate: FLAG }),
  },
  {
    ...ACTS,
    name: 'browser_console',
    description: "Read the page's console and errors, or evaluate a JavaScript expression in it.",
    inputSchema: takes({}, { clear: FLAG, expression: TEXT }),
  },
];
