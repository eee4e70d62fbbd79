import type { Json, JsonObject } from '../../lib/json.js';
import { isExactNumber, rounded } from '../../lib/numbers.js';

type Check = (value: Json) => boolean;

const isText: Check = (value) => typeof value === 'string';
const isNumber: Check = (value) => Number.isFinite(rounded(value));
const isCount: Check = (value) => Number.isSafeInteger(rounded(value)) && Number(value) >= 0;
const isFlag: Check = (value) => typeof value === 'boolean';
const isFilledList: Check = (value) => Array.isArray(value) && value.length > 0;

/** Providers compile patterns with other engines, which lack Unicode classes and named groups. */
function isPortablePattern(value: Json): boolean {
  if (typeof value !== 'string' || /\\[pP]\{|\\u\{|\(\?<[^=!]/.test(value)) return false;
  try {
    return Boolean(new RegExp(value));
  } catch {
    return false;
  }
}

/** The keywords that hold no schema, each with the test of a valid value. */
const PLAIN_KEYWORDS = new Map<string, Check>([
  ['$schema', (value) => /^https?:\/\/json-schema\.org\/draft(-07|\/20)/.test(typeof value === 'string' ? value : '')],
  ['title', isText],
  ['description', isText],
  ['format', isText],
  ['pattern', isPortablePattern],
  ['enum', isFilledList],
  ['examples', isFilledList],
  ['const', () => true],
  ['default', () => true],
  ['minimum', isNumber],
  ['maximum', isNumber],
  ['exclusiveMinimum', isNumber],
  ['exclusiveMaximum', isNumber],
  ['multipleOf', (value) => isNumber(value) && Number(value) > 0],
  ['minLength', isCount],
  ['maxLength', isCount],
  ['minItems', isCount],
  ['maxItems', isCount],
  ['minProperties', isCount],
  ['maxProperties', isCount],
  ['uniqueItems', isFlag],
  ['deprecated', isFlag],
]);

const MAX_VALUE_DEPTH = 8;

function isShallow(value: Json | undefined, depth: number): boolean {
  if (typeof value !== 'object' || value === null || isExactNumber(value)) return true;
  return depth > 0 && Object.values(value).every((inner) => isShallow(inner, depth - 1));
}

export function plainKeywords(node: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(node)
      .filter(
        ([key, value]) => value !== undefined && PLAIN_KEYWORDS.get(key)?.(value) && isShallow(value, MAX_VALUE_DEPTH),
      )
      // A provider may refuse `1.0` as a count.
      .map(([key, value]) => [key, PLAIN_KEYWORDS.get(key) === isCount ? rounded(value) : value]),
  );
}

const TYPES = ['string', 'number', 'integer', 'boolean', 'array', 'object', 'null'] as const;
export type TypeName = (typeof TYPES)[number];

/** What servers write when they hand out their own language's types. */
const MISNOMERS = new Map([
  ['str', 'string'],
  ['int', 'integer'],
  ['float', 'number'],
  ['double', 'number'],
  ['bool', 'boolean'],
  ['list', 'array'],
  ['dict', 'object'],
]);

/** The types that a schema declares or, failing that, implies. */
export function typesOf(node: JsonObject): TypeName[] {
  const named = [node.type].flat().map((type) => (typeof type === 'string' ? type.toLowerCase() : ''));
  const types = named.flatMap((name) => TYPES.filter((type) => type === (MISNOMERS.get(name) ?? name)));
  if (types.length === 0 && node.properties) types.push('object');
  if (types.length === 0 && (node.items || node.prefixItems)) types.push('array');
  if (types.length > 0 && node.nullable === true) types.push('null');
  return [...new Set(types)];
}
