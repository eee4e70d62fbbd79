import { PosternError } from '../../../lib/errors.js';
import type { Json, JsonObject } from '../../../lib/json.js';
import { isNumeric, rounded } from '../../../lib/numbers.js';
import type { Content } from '../../../types/content.js';
import type { Permissions } from '../scope.js';
import type { ToolDefinition } from '../service.js';
import type { BridgeClient } from './client.js';

export interface Parameter<T> {
  readonly schema: JsonObject;
  readonly required?: boolean;
  read(value: Json | undefined, name: string): T;
}

export interface Call extends BridgeClient {
  readonly signal: AbortSignal;
  /** Adds a block after the result's JSON. */
  enclose(block: Content): void;
}

type Effects = { destructiveHint: boolean; idempotentHint: boolean; openWorldHint: boolean };

export interface BridgeTool {
  readonly definition: ToolDefinition;
  readonly writes: boolean;
  isOffered(may: Permissions): boolean;
  run(args: JsonObject, call: Call): Promise<JsonObject>;
}

interface Declaration<Args> {
  readonly name: string;
  readonly title: string;
  readonly description: string;
  readonly parameters: { readonly [Name in keyof Args]: Parameter<Args[Name]> };
  /** Absent for a tool that only reads the store. */
  readonly effects?: Effects;
  readonly needs?: 'seeApprovals';
  run(args: Args, call: Call): Promise<JsonObject>;
}

const NO_EFFECTS: Effects = { destructiveHint: false, idempotentHint: true, openWorldHint: false };

export function defineTool<Args>(tool: Declaration<Args>): BridgeTool {
  const { name, title, description, effects, needs } = tool;
  const parameters = Object.entries<Parameter<unknown>>(tool.parameters);
  const inputSchema = {
    type: 'object',
    properties: Object.fromEntries(parameters.map(([key, { schema }]) => [key, schema])),
    required: parameters.filter(([, { required }]) => required).map(([key]) => key),
  };
  const read = (args: JsonObject): Args =>
    Object.fromEntries(parameters.map(([key, parameter]) => [key, parameter.read(args[key], key)])) as Args;
  return {
    definition: {
      name,
      title,
      description,
      inputSchema,
      annotations: { readOnlyHint: !effects, ...(effects ?? NO_EFFECTS) },
    },
    writes: effects !== undefined,
    isOffered: (may) => (may.write || !effects) && (!needs || may[needs]),
    run: async (args, call) => tool.run(read(args), call),
  };
}

/** Empty where it is left out. */
export function optionalText(description: string): Parameter<string> {
  return { schema: { type: 'string', description }, read: (value, name) => asText(value ?? '', name) };
}

export function text(description: string): Parameter<string> {
  return { ...optionalText(description), required: true, read: asText };
}

export function oneOf<T extends string>(choices: readonly T[], description: string): Parameter<T> {
  return {
    schema: { type: 'string', enum: [...choices], description },
    required: true,
    read(value, name) {
      const choice = choices.find((known) => known === value);
      if (!choice) throw invalid(name, `one of ${choices.join(', ')}`);
      return choice;
    },
  };
}

export function texts(description: string): Parameter<string[]> {
  return {
    schema: { type: 'array', items: { type: 'string' }, description },
    read: (value, name) => (Array.isArray(value) ? value : value ? [value] : []).map((item) => asText(item, name)),
  };
}

export function flag(description: string): Parameter<boolean> {
  return {
    schema: { type: 'boolean', default: false, description },
    read: (value) => value === true || value === 'true',
  };
}

/** Clamped, never refused. The schema states no bounds, since a client would then refuse what Hermes takes. */
export function whole(description: string, range: { min: number; max: number; usual: number }): Parameter<number> {
  return {
    schema: { type: 'integer', default: range.usual, description },
    read(value) {
      const number = typeof value === 'string' ? Number.parseFloat(value) : rounded(value);
      if (typeof number !== 'number' || Number.isNaN(number)) return range.usual;
      return Math.max(range.min, Math.min(Math.trunc(number), range.max));
    },
  };
}

export function limit(usual: number): Parameter<number> {
  return whole('The most to return, from 1 to 200', { min: 1, max: 200, usual });
}

export const SESSION_KEY: Parameter<string> = text('From conversations_list');

export const PLATFORM: Parameter<string> = optionalText('Only this platform: telegram, discord or slack');

function asText(value: Json | undefined, name: string): string {
  if (typeof value === 'string' || isNumeric(value)) return String(value);
  throw invalid(name, 'a string');
}

function invalid(name: string, expected: string): PosternError {
  return new PosternError('bad_arguments', `Invalid ${name}: it must be ${expected}.`);
}
