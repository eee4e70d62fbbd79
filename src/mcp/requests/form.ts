import { PosternError } from '../../lib/errors.js';
import { asObject, canonicalJson, isJsonObject, type Json, type JsonObject } from '../../lib/json.js';
import { isExactNumber, isNumeric, isWhole } from '../../lib/numbers.js';

export type Choice = { value: Json; title: string };

const FORMATS: Readonly<Record<string, (text: string) => boolean>> = {
  email: (text) => /^[^\s@]+@[^\s@]+$/.test(text),
  uri: (text) => URL.canParse(text),
  date: isDate,
  'date-time': (text) => isDate(text.slice(0, 10)) && /^.{10}T\d\d:\d\d/i.test(text) && !Number.isNaN(Date.parse(text)),
};

/** The answers to an elicitation form, with defaults filled in and anything not asked for left out. Throws if unfit. */
export function completeForm({ properties, required }: JsonObject, answers: JsonObject): JsonObject {
  const fields = Object.entries(asObject(properties));
  const filled = fields.flatMap(([name, schema]): [string, Json][] => {
    const field = asObject(schema);
    const given = Object.hasOwn(answers, name) ? answers[name] : undefined;
    const value = given ?? field.default ?? undefined;
    const missing = Array.isArray(required) && required.includes(name) ? 'is required' : undefined;
    const problem = value === undefined ? missing : given === value && fieldProblem(field, value);
    if (problem) throw new PosternError('invalid_answer', `the field ${name} ${problem}.`);
    return value === undefined ? [] : [[name, value]];
  });
  return Object.fromEntries(filled);
}

/** What is wrong with one answer, as in "must be a number". `pattern` is not run: a server's could take for ever. */
export function fieldProblem(field: JsonObject, value: Json): string | undefined {
  const choices = choicesOf(field);
  if (choices)
    return choices.some((choice) => canonicalJson(choice.value) === canonicalJson(value))
      ? undefined
      : 'must be one of the choices';
  switch (field.type) {
    case 'boolean':
      return typeof value === 'boolean' ? undefined : 'must be true or false';
    case 'integer':
    case 'number':
      if (!isExactNumber(value) && !(typeof value === 'number' && Number.isFinite(value))) return 'must be a number';
      if (field.type === 'integer' && !isWhole(value)) return 'must be a whole number';
      return rangeProblem(Number(value), field.minimum, field.maximum, '');
    case 'array': {
      if (!Array.isArray(value)) return 'must be a list';
      const items = asObject(field.items);
      const problems = value.map((item) => fieldProblem(items, item));
      return problems.find(Boolean) ?? rangeProblem(value.length, field.minItems, field.maxItems, ' items long');
    }
    case 'string': {
      if (typeof value !== 'string') return 'must be text';
      const format = String(field.format);
      if (Object.hasOwn(FORMATS, format) && !FORMATS[format]?.(value)) return `must be a valid ${format}`;
      return rangeProblem([...value].length, field.minLength, field.maxLength, ' characters long');
    }
    default:
      return undefined;
  }
}

/** Undefined for a field that is not a choice. */
export function choicesOf(field: JsonObject): Choice[] | undefined {
  const names = Array.isArray(field.enumNames) ? field.enumNames : [];
  if (Array.isArray(field.enum)) return field.enum.map((value, at) => ({ value, title: String(names[at] ?? value) }));
  const titled = [field.oneOf ?? field.anyOf].flat().filter(isJsonObject);
  if (titled.length === 0 || !titled.every((option) => 'const' in option)) return undefined;
  return titled.map(({ const: value = null, title }) => ({ value, title: String(title ?? value) }));
}

function rangeProblem(size: number, least: Json | undefined, most: Json | undefined, unit: string): string | undefined {
  if (isNumeric(least) && size < Number(least)) return `must be at least ${least}${unit}`;
  if (isNumeric(most) && size > Number(most)) return `must be at most ${most}${unit}`;
  return undefined;
}

function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.slice(0, 10) === text;
}
