import { asObjects, asText, isJsonObject, isLongInteger, type Json } from '../../../core/json.js';

const MOST_COMPARED = 20;

/**
 * Parsing rounds a 64-bit id in `structuredContent`, and a rounded id names another record. Unless the result's text
 * has the digits, this adds the JSON as it was sent. Strings in its place would break the tool's `outputSchema`.
 */
export function withExactDigits(message: Json | undefined, sent: string): Json | undefined {
  if (!isJsonObject(message) || !isJsonObject(message.result) || !message.result.structuredContent) return message;
  const key = /[:,[]\s{0,200}-?\d{16}/.test(sent) && /"structuredContent"\s*:\s*(?=[{[])/.exec(sent);
  if (!key) return message;
  const { text, integers } = firstValue(sent.slice(key.index + key[0].length));
  const content = [message.result.content ?? []].flat();
  const said = asObjects(content).map((block) => asText(block.text) ?? '');
  if (integers.every((digits) => said.some((words) => words.includes(digits)))) return message;
  return { ...message, result: { ...message.result, content: [...content, { type: 'text', text }] } };
}

/** The object or list that `json` starts with, and its first few long integers. */
function firstValue(json: string): { text: string; integers: string[] } {
  const integers: string[] = [];
  let [depth, inString] = [0, false];
  for (const { 0: token, index } of json.matchAll(/\\.|["{}[\]]|-?\d[\d.eE+-]*/g)) {
    if (token === '"') inString = !inString;
    else if (inString) continue;
    else if (token === '{' || token === '[') depth++;
    else if (token === '}' || token === ']') depth--;
    else if (integers.length < MOST_COMPARED && isLongInteger(token)) integers.push(token);
    if (depth === 0) return { text: json.slice(0, index + 1), integers };
  }
  return { text: json, integers };
}
