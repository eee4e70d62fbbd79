// Puts a server's form to a person, one field at a time.
import { asObject, isJsonObject, type Json, type JsonObject, parseJsonExactly, stringifyJson } from '../lib/json.js';
import { oneLine, visible } from '../lib/text.js';
import { type Choice, choicesOf, fieldProblem } from '../mcp/requests/form.js';
import type { InputAnswer, InputRequest } from '../types/prompter.js';
import { type Dialogue, type Question, quoted, yesOrNo } from './dialogue.js';

/** A server's question. `open` shows a page in the browser, and says whether it could. */
export async function askInput(
  dialogue: Dialogue,
  request: InputRequest,
  open: (url: string) => Promise<boolean>,
  signal: AbortSignal,
): Promise<InputAnswer> {
  const server = visible(request.server);
  dialogue.show(`The server ${server} asks:\n${quoted(request.message)}`);
  if (request.mode === 'url') dialogue.show(`It wants you to open this address:\n${quoted(request.url)}`);
  const agreed = await dialogue.ask(yesOrNo(request.mode === 'url' ? 'Open it?' : `Answer ${server}?`), signal);
  if (!agreed) return { action: agreed === false ? 'decline' : 'cancel' };
  if (request.mode === 'url') {
    if (!(await open(request.url))) dialogue.show('No browser was found. Open the address yourself.');
    return { action: 'accept' };
  }
  for (;;) {
    const content = await fillIn(dialogue, request.schema, signal);
    if (!content) return { action: 'cancel' };
    if (Object.keys(content).length === 0) return { action: 'accept', content };
    dialogue.show(quoted(stringifyJson(content, null, 2)));
    const send = await dialogue.ask(yesOrNo(`Send this to ${server}? With n you fill it in again.`), signal);
    if (send === undefined) return { action: 'cancel' };
    if (send) return { action: 'accept', content };
  }
}

async function fillIn(dialogue: Dialogue, schema: JsonObject, signal: AbortSignal): Promise<JsonObject | undefined> {
  const answers: [string, Json][] = [];
  for (const [name, field] of Object.entries(asObject(schema.properties))) {
    if (!isJsonObject(field)) continue;
    const required = Array.isArray(schema.required) && schema.required.includes(name);
    const options = optionsOf(field).map(({ title }, at) => `${at + 1}. ${oneLine(title, 200)}`);
    const help = [typeof field.description === 'string' ? field.description : '', ...options].filter(Boolean);
    if (help.length > 0) dialogue.show(quoted(help.join('\n')));
    const value = await dialogue.ask(fieldQuestion(name, field, required, dialogue.emptyLine), signal);
    if (value === undefined) return undefined;
    if (value !== null) answers.push([name, value]);
  }
  return Object.fromEntries(answers);
}

/** Its answer is null for a field that is left out. */
function fieldQuestion(name: string, field: JsonObject, required: boolean, emptyLine?: string): Question<Json> {
  const title = oneLine(visible(typeof field.title === 'string' ? field.title : name), 80);
  const fallback = field.default ?? null;
  const kinds: Record<string, string> = { boolean: 'y/n', array: 'several, with commas' };
  const optional = emptyLine ? `${emptyLine} leaves it out` : 'optional';
  const notes = [
    optionsOf(field).length > 0 ? 'a number from the list' : '',
    kinds[String(field.type)] ?? (typeof field.format === 'string' ? field.format : ''),
    fallback === null ? (required ? 'required' : optional) : `${emptyLine ?? 'Enter'} gives ${stringifyJson(fallback)}`,
  ];
  return {
    label: `${title} (${oneLine(visible(notes.filter(Boolean).join('; ')), 120)}):`,
    read(line) {
      if (line === '')
        return required && fallback === null ? { problem: `${title} is required.` } : { answer: fallback };
      const value =
        field.type === 'array'
          ? line.split(',').map((item) => readValue(item.trim(), itemsOf(field)))
          : readValue(line, field);
      const problem = fieldProblem(field, value);
      return problem ? { problem: `${title} ${problem}.` } : { answer: value };
    },
  };
}

function readValue(text: string, field: JsonObject): Json {
  const choices = optionsOf(field);
  const named = choices.find(({ value, title }) =>
    [value, title].some((one) => String(one).toLowerCase() === text.toLowerCase()),
  );
  const choice = choices[Number(text) - 1] ?? named;
  if (choice) return choice.value;
  if (field.type === 'boolean' && /^(y|yes|true|n|no|false)$/i.test(text)) return /^[yt]/i.test(text);
  return field.type === 'number' || field.type === 'integer' ? (parseJsonExactly(text) ?? text) : text;
}

function optionsOf(field: JsonObject): Choice[] {
  return choicesOf(field.type === 'array' ? itemsOf(field) : field) ?? [];
}

function itemsOf(field: JsonObject): JsonObject {
  return isJsonObject(field.items) && field.items.type !== 'array' ? field.items : {};
}
