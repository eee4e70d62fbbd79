import type { ComponentChildren, JSX } from 'preact';
import {
  asObject,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJsonExactly,
  stringifyJson,
} from '../../../../lib/json.js';
import { visible } from '../../../../lib/text.js';
import { useAction } from '../api.js';
import { Form, Problem } from './basics.js';
import { Button } from './button.js';

interface Field {
  readonly name: string;
  readonly schema: JsonObject;
  readonly required: boolean;
  readonly kind: 'text' | 'number' | 'json';
  readonly options?: readonly Json[];
}

interface Props {
  readonly schema: JsonObject;
  readonly submit: string;
  /** As for a button. */
  readonly answers?: string;
  onSubmit(values: JsonObject): Promise<unknown>;
  /** Further buttons. */
  readonly children?: ComponentChildren;
}

/** A field for each property. What is left empty is left out, and what no simple field can hold is typed as JSON. */
export function SchemaForm({ schema, submit, answers, onSubmit, children }: Props): JSX.Element {
  const action = useAction();
  const fields = fieldsOf(schema);
  const read = (form: FormData): JsonObject =>
    Object.fromEntries(fields.map((field, at) => [field.name, readField(field, String(form.get(`f${at}`)))]));
  return (
    <Form onSubmit={(form) => action.run(() => onSubmit(read(form)))}>
      {fields.length === 0 && <p class="muted">It takes no arguments.</p>}
      {fields.map((field, at) => (
        <Control key={field.name} field={field} name={`f${at}`} />
      ))}
      <Problem text={action.error} />
      <div class="buttons">
        <Button tone="primary" busy={action.busy} answers={answers}>
          {submit}
        </Button>
        {children}
      </div>
    </Form>
  );
}

function Control({ field, name }: { field: Field; name: string }): JSX.Element {
  const { schema, required, kind, options } = field;
  const fallback = schema.default === undefined ? '' : `Default: ${stringifyJson(schema.default)}`;
  const common = { name, required };
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: each branch below is the control
    <label class="field">
      <span>
        {visible(field.name)}{' '}
        <small>{[kind === 'json' && !options && 'JSON', !required && 'optional'].filter(Boolean).join(', ')}</small>
      </span>
      {options ? (
        <select {...common}>
          <option value="">{fallback}</option>
          {options.map((option, at) => (
            <option key={at} value={at}>
              {visible(typeof option === 'string' ? option : stringifyJson(option))}
            </option>
          ))}
        </select>
      ) : kind === 'number' ? (
        <input {...common} type="number" step={schema.type === 'integer' ? 1 : 'any'} placeholder={fallback} />
      ) : (
        <textarea {...common} rows={kind === 'json' ? 3 : 1} spellcheck={false} placeholder={fallback} />
      )}
      {typeof schema.description === 'string' && <small>{visible(schema.description)}</small>}
    </label>
  );
}

function fieldsOf({ properties, required }: JsonObject): Field[] {
  return Object.entries(asObject(properties)).map(([name, given]) => {
    const schema = asObject(given);
    const branches = [schema, ...[schema.anyOf ?? schema.oneOf ?? []].flat().filter(isJsonObject)];
    const types = branches.flatMap<Json>(({ type }) => type ?? []).filter((type) => type !== 'null');
    const only = (...allowed: Json[]): boolean => types.length > 0 && types.every((type) => allowed.includes(type));
    const listed = branches.flatMap<Json>((branch) => branch.enum ?? branch.const ?? []);
    return {
      name,
      schema,
      required: Array.isArray(required) && required.includes(name),
      kind: only('string') ? 'text' : only('number', 'integer') ? 'number' : 'json',
      options: listed.length > 0 ? listed : only('boolean') ? [true, false] : undefined,
    };
  });
}

function readField({ name, kind, options }: Field, typed: string): Json | undefined {
  if (typed === '') return undefined;
  if (options) return options[Number(typed)];
  if (kind === 'text') return typed;
  const value = parseJsonExactly(typed) ?? (kind === 'number' ? Number(typed) : undefined);
  if (value === undefined && typed.trim() !== 'null') throw new Error(`${name} must be JSON, such as ["a"] or "a".`);
  return value ?? null;
}
