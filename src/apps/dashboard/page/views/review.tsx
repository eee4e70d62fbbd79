import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { visible } from '../../../../lib/text.js';
import { ask, useAction, useQuery } from '../api.js';
import { Loaded, Problem, Section, Status } from '../parts/basics.js';
import { Button } from '../parts/button.js';
import { Difference } from '../parts/difference.js';

export function Review({ name }: { name: string }): JSX.Element {
  const action = useAction();
  const [reading, setReading] = useState(0);
  const accept = (digest: string): Promise<void> =>
    action.run(() => ask('accept', { name, digest }).finally(() => setReading(reading + 1)));
  return (
    <Section title="Awaiting review">
      <Problem text={action.error} />
      <Changes key={reading} name={name} busy={action.busy} accept={accept} />
    </Section>
  );
}

function Changes({
  name,
  busy,
  accept,
}: {
  name: string;
  busy: boolean;
  accept(digest: string): unknown;
}): JSX.Element {
  return (
    <Loaded query={useQuery('review', { name }, false)}>
      {({ items, digest }) => (
        <div class="card padded stack attention">
          {items.map(({ tool, change, withheld, findings, difference }) => (
            <div key={tool} class="stack">
              <div class="buttons">
                <h3>{tool === null ? "The server's instructions" : <code>{visible(tool)}</code>}</h3>
                {change && <Status of={change} />}
                {withheld && <Status of="withheld" />}
              </div>
              <Problem text={findings.map(({ kind, excerpt }) => `${kind}: ${excerpt}`).join('\n')} />
              <Difference lines={difference} />
            </div>
          ))}
          <div class="buttons">
            <Button tone="primary" busy={busy} answers={digest} onClick={() => accept(digest)}>
              Accept
            </Button>
            <small>Pins exactly what is shown here. The model reads this text, so accept only what you trust.</small>
          </div>
        </div>
      )}
    </Loaded>
  );
}
