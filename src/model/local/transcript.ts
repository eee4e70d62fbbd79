import { stringifyJson } from '../../lib/json.js';
import type { ToolSpec } from '../../types/model.js';
import type { Turn } from '../prompt/history.js';
import type { Prompt } from '../prompt/index.js';
import type { ChatItem } from './llama.js';

// Tools are shown, called and answered in the tags that Qwen, Hermes and SmolLM models were trained on.
export const CALL_TAG = '<tool_call>';
/** A small model that writes this would go on to make up a result. */
export const RESULT_TAG = '<tool_response>';

/** The conversation as plain turns, for the model's own chat template to wrap. */
export function transcript({ system, tools, turns }: Prompt): ChatItem[] {
  const text = [system, tools.length > 0 && toolManual(tools)].filter(Boolean).join('\n\n');
  return [...(text ? [{ type: 'system' as const, text }] : []), ...turns.flatMap(turnItems)];
}

function toolManual(tools: readonly ToolSpec[]): string {
  const lines = tools.map(({ name, description, inputSchema: { $schema: _dialect, ...parameters } }) =>
    defuse(stringifyJson({ type: 'function', function: { name, description, parameters } })),
  );
  return [
    '# Tools',
    '',
    'You have access to the following functions:',
    '<tools>',
    ...lines,
    '</tools>',
    '',
    'When a function can do what the user asks, you MUST call it, in exactly this format:',
    callText('FUNCTION_NAME', '{"ARGUMENT": "VALUE"}'),
    'Once you have its result, answer the user in plain words.',
  ].join('\n');
}

function callText(name: string, args: string): string {
  return `${CALL_TAG}\n{"name": ${stringifyJson(name)}, "arguments": ${args}}\n</tool_call>`;
}

function turnItems(turn: Turn): ChatItem[] {
  if (turn.role === 'user') return [{ type: 'user', text: turn.text }];
  const said = turn.parts.flatMap((part) => {
    if (part.type === 'reasoning') return [];
    return part.type === 'call' ? callText(part.name, part.arguments) : part.text;
  });
  const results = turn.results.map(({ text }) => `${RESULT_TAG}\n${defuse(text)}\n</tool_response>`);
  const reply: ChatItem = { type: 'model', response: [said.join('\n')] };
  return results.length > 0 ? [reply, { type: 'user', text: results.join('\n') }] : [reply];
}

/** Keeps outside text from closing the tags around it. */
function defuse(text: string): string {
  return text.replace(/<(?=\/?(?:tools|tool_call|tool_response)>)/g, '&lt;');
}
