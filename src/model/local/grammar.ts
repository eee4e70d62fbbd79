import { type Json, stringifyJson } from '../../lib/json.js';
import type { ToolSpec } from '../../types/model.js';
import { type Schema, standardSchema } from '../schema/standard.js';

const JSON_RULES = String.raw`
value ::= object | array | string | number | boolean | null
object ::= "{" gap (string ":" gap value ("," gap string ":" gap value)*)? gap "}"
array ::= "[" gap (value ("," gap value)*)? gap "]"
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
gap ::= " "?
`;

/**
 * A GBNF grammar under which a model can write only one call of one of these tools, with arguments of the right
 * names and types. node-llama-cpp's own grammars make every optional argument a required one.
 */
export function callGrammar(tools: readonly ToolSpec[]): string {
  const rules = new Map<string, string>();
  const define = (body: string): string => {
    const name = rules.get(body) ?? `r${rules.size}`;
    rules.set(body, name);
    return name;
  };

  function valueRule(schema: Schema): string {
    const values = schema.const === undefined ? schema.enum : [schema.const];
    if (values) return define(values.map(literal).join(' | '));
    if (schema.anyOf && !schema.properties) return define(schema.anyOf.map(valueRule).join(' | '));
    const options = [schema.type ?? 'value'].flat().map((type) => {
      if (type === 'object') return Object.keys(schema.properties ?? {}).length > 0 ? objectRule(schema) : type;
      if (type !== 'array') return type;
      const item = valueRule(schema.items ?? {});
      return `"[" gap (${item} ("," gap ${item})*)? gap "]"`;
    });
    return define(options.join(' | '));
  }

  /** The required members, then any of the optional ones, in the schema's order. */
  function objectRule({ properties = {}, required = [] }: Schema): string {
    const members = Object.entries(properties).map(([name, schema]) => ({
      rule: define(`${literal(name)} ":" gap ${valueRule(schema)}`),
      needed: required.includes(name),
    }));
    const needed = members.filter((member) => member.needed).map(({ rule }) => rule);
    // Built from the last member back: `first` starts a list at any optional member, and `more` continues one.
    let first: string[] = [];
    let more = '';
    for (const { rule } of members.filter((member) => !member.needed).reverse()) {
      first = [`${rule} ${more}`, ...first];
      more = define(`("," gap ${rule})? ${more}`);
    }
    const optional = first.length > 0 ? `(${first.join(' | ')})?` : '';
    return define(`"{" gap ${needed.length > 0 ? `${needed.join(' "," gap ')} ${more}` : optional} gap "}"`);
  }

  const calls = tools.map(({ name, inputSchema }) => {
    const schema = standardSchema(inputSchema);
    const args = schema.additionalProperties ? valueRule(schema) : objectRule(schema);
    return `${literal(name)} "," gap ${literal('arguments')} ":" gap ${args}`;
  });
  const root = `root ::= "{" ${literal('name')} ":" gap (${calls.join(' | ')}) "}"`;
  return [root, ...[...rules].map(([body, name]) => `${name} ::= ${body}`), JSON_RULES].join('\n');
}

/** A value's JSON text as a GBNF string, which is quoted as JSON is. */
function literal(value: Json): string {
  return JSON.stringify(stringifyJson(value));
}
