import type { JSX } from 'preact';
import { visible } from '../../../../lib/text.js';
import { isAboutOrigins } from '../../../../types/findings.js';
import type { Approval, ApprovalScope } from '../../../../types/prompter.js';
import type { PendingView } from '../../protocol.js';
import { type Action, ask, useAction, useQuery } from '../api.js';
import { moment } from '../format.js';
import { Empty, Form, Heading, Loaded, Outcome, Problem, Section, Verbatim } from '../parts/basics.js';
import { Button } from '../parts/button.js';

const LABELS: Record<ApprovalScope, string> = {
  once: 'Allow once',
  session: 'Allow for this conversation',
  always: 'Always allow',
  rule: 'Allow the whole rule',
  server: 'Allow the server for this conversation',
};
const KINDS: Record<string, string> = {
  allowlist: 'In command_allowlist',
  always: 'Always',
  session: 'For one conversation',
  trusted_file: 'A trusted file',
};

export function Approvals(): JSX.Element {
  const action = useAction();
  return (
    <>
      <Heading
        title="Approvals"
        about="Requests from every postern process. The first answer wins, and silence means no."
      />
      <Section title="Waiting">
        <Loaded query={useQuery('pending', {})}>
          {(requests) =>
            requests.length === 0 ? (
              <div class="card">
                <Empty>Nothing is waiting. Keep this page open, and requests will appear as they are made.</Empty>
              </div>
            ) : (
              requests.map((request) => <Request key={request.id} {...{ request, action }} />)
            )
          }
        </Loaded>
        <Outcome of={action} />
      </Section>
      <Grants />
    </>
  );
}

function Request({ request, action }: { request: PendingView; action: Action }): JSX.Element {
  const { id, tool, what, diff, findings, choices, where, principal, createdAt, expiresAt } = request;
  const answer = (approval: Approval): Promise<void> =>
    action.run(() => ask('answer', { id, approval }).then(() => `${approval.allow ? 'Allowed' : 'Denied'} ${tool}.`));
  return (
    <article class="card padded stack attention">
      <div class="buttons">
        <h3 class="grow">{visible(tool)} needs approval</h3>
        <small>
          {visible(principal)} · asked {moment(createdAt)}
          {expiresAt && ` · expires ${moment(expiresAt)}`}
        </small>
      </div>
      {findings.filter(isAboutOrigins).map(({ rule, reason, quote }, at) => (
        <div key={at} class="stack">
          <p>
            <span class="status warn">{visible(rule)}</span> {visible(reason)}
          </p>
          {quote && <Verbatim text={quote.text} />}
        </div>
      ))}
      {diff && <Verbatim text={diff} />}
      <Verbatim text={what} />
      {where && <small>{visible(`Asked on ${where.machine}, in ${where.folder}`)}</small>}
      {findings
        .filter((finding) => !isAboutOrigins(finding))
        .map(({ rule, reason }, at) => (
          <p key={at}>
            <span class="status warn">{visible(rule)}</span> {visible(reason)}
          </p>
        ))}
      <div class="choices">
        {choices.map(({ scope, stores }) => (
          <div key={scope}>
            <Button
              tone={scope === 'once' ? 'primary' : undefined}
              busy={action.busy}
              answers={id}
              onClick={() => answer({ allow: true, scope })}
            >
              {LABELS[scope]}
            </Button>
            <small>{scope === 'once' ? 'Runs it this time, and stores nothing.' : `Allows ${visible(stores)}.`}</small>
          </div>
        ))}
        <Form onSubmit={(form) => answer({ allow: false, advice: String(form.get('advice')) || undefined })}>
          <Button tone="danger" busy={action.busy} answers={id}>
            Deny
          </Button>
          <input name="advice" aria-label="Advice for the model" placeholder="Advice for the model (optional)" />
        </Form>
      </div>
    </article>
  );
}

function Grants(): JSX.Element {
  const action = useAction();
  return (
    <Section title="Standing grants">
      <Problem text={action.error} />
      <Loaded query={useQuery('grants', {})}>
        {(grants) => (
          <div class="card rows">
            {grants.length === 0 && <Empty>None. Any yes but “once” will be listed here, to take back.</Empty>}
            {grants.map(({ id, kind, allows }) => (
              <div key={id} class="row">
                <span class="grow">
                  <span>{visible(allows)}</span>
                  <small>{KINDS[kind]}</small>
                </span>
                <Button
                  tone="danger"
                  busy={action.busy}
                  answers={`${id} ${allows}`}
                  onClick={() => action.run(() => ask('revoke', { id }))}
                >
                  Revoke
                </Button>
              </div>
            ))}
          </div>
        )}
      </Loaded>
    </Section>
  );
}
