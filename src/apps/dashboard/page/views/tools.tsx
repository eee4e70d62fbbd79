import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { JsonObject } from '../../../../lib/json.js';
import { visible } from '../../../../lib/text.js';
import type { ServerView, ToolView } from '../../protocol.js';
import { ask, useAction } from '../api.js';
import { Empty, Problem, Section } from '../parts/basics.js';
import { Button } from '../parts/button.js';
import { SchemaForm } from '../parts/schema-form.js';
import { Task } from '../parts/task.js';

const FILTER_FROM = 10;

export function Tools({ server }: { server: ServerView }): JSX.Element {
  const [text, setText] = useState('');
  const { toolList } = server;
  const shown = toolList.filter(({ tool, description }) =>
    `${tool} ${description}`.toLowerCase().includes(text.toLowerCase()),
  );
  const filter = toolList.length >= FILTER_FROM && (
    <input
      type="search"
      aria-label="Filter tools"
      placeholder="Filter"
      onInput={(event) => setText(event.currentTarget.value)}
    />
  );
  return (
    <Section title="Tools" aside={filter}>
      <div class="card rows">
        {shown.length === 0 && (
          <Empty>
            {text ? 'No tool matches. Try fewer letters.' : 'No tools are known. Press Test to ask the server.'}
          </Empty>
        )}
        {shown.map((tool) => (
          <Tool key={tool.tool} name={server.name} view={tool} usable={server.enabled && tool.offered} />
        ))}
      </div>
    </Section>
  );
}

function Tool({ name, view, usable }: { name: string; view: ToolView; usable: boolean }): JSX.Element {
  const { tool, description, schema, on, reason } = view;
  const action = useAction();
  const [trying, setTrying] = useState(false);
  const [task, setTask] = useState<string>();
  const call = async (args: JsonObject): Promise<void> => setTask((await ask('call', { name, tool, args })).task);
  return (
    <div>
      <div class="row">
        <Button
          toggle={{ label: visible(tool), on }}
          busy={action.busy}
          onClick={() => action.run(() => ask('switchTool', { name, tool, on: !on }))}
        />
        <span class="grow">
          <code>{visible(tool)}</code>
          <small class={trying ? '' : 'clamp'}>{visible(description)}</small>
          {reason && <small class="why">{visible(reason)}</small>}
        </span>
        {usable && (
          <button
            type="button"
            aria-label={`Try ${visible(tool)}`}
            aria-expanded={trying}
            onClick={() => setTrying(!trying)}
          >
            Try
          </button>
        )}
      </div>
      <Problem text={action.error} />
      {trying && usable && (
        <div class="drawer stack">
          <SchemaForm schema={schema} submit="Run" onSubmit={call}>
            <small>This is a real call. Running it counts as your yes.</small>
          </SchemaForm>
          {task && <Task key={task} id={task} />}
        </div>
      )}
    </div>
  );
}
