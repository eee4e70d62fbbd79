import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { counted, visible } from '../../../../lib/text.js';
import type { CallView, JobView } from '../../protocol.js';
import { useQuery } from '../api.js';
import { duration, moment } from '../format.js';
import { Empty, Heading, Loaded, More, PAGE_SIZE, Problem, Status, Verbatim } from '../parts/basics.js';
import { pathTo } from '../route.js';

const TABS = { calls: 'Tool calls', conversations: 'Conversations', jobs: 'Jobs' };
const OUTCOMES = ['ok', 'error', 'denied', 'expired', 'cancelled', 'not_run', 'unknown'];

export function Activity({ tab = 'calls' }: { tab?: string }): JSX.Element {
  return (
    <>
      <Heading title="Activity" about="What the agent did, in every process, newest first.">
        <nav class="segments" aria-label="Activity">
          {Object.entries(TABS).map(([name, label]) => (
            <a key={name} href={pathTo('activity', name)} aria-current={name === tab && 'page'}>
              {label}
            </a>
          ))}
        </nav>
      </Heading>
      {tab === 'jobs' ? <Jobs /> : tab === 'conversations' ? <Conversations /> : <Calls />}
    </>
  );
}

function Calls(): JSX.Element {
  const [filter, setFilter] = useState({ server: '', outcome: '', text: '', limit: PAGE_SIZE });
  const servers = useQuery('servers', {}, false).data?.map(({ name }) => name) ?? [];
  const select = (key: 'server' | 'outcome', options: string[]): JSX.Element => (
    <select aria-label={key} onChange={(event) => setFilter({ ...filter, [key]: event.currentTarget.value })}>
      <option value="">Any {key}</option>
      {options.map((option) => (
        <option key={option} value={option}>
          {visible(option)}
        </option>
      ))}
    </select>
  );
  const filtered = filter.server || filter.outcome || filter.text;
  return (
    <>
      <div class="filters">
        <input
          type="search"
          aria-label="Tool or argument"
          placeholder="Tool or argument"
          maxLength={200}
          onInput={(event) => setFilter({ ...filter, text: event.currentTarget.value })}
        />
        {select('server', servers)}
        {select('outcome', OUTCOMES)}
      </div>
      <Loaded query={useQuery('audit', filter)}>
        {(calls) => (
          <div class="card rows">
            {calls.length === 0 && (
              <Empty>
                {filtered
                  ? 'No call matches. Clear a filter.'
                  : 'No calls yet. Start a chat with postern, or try a tool under Servers.'}
              </Empty>
            )}
            {calls.map((call) => (
              <Call key={call.id} call={call} />
            ))}
            <More found={calls.length} limit={filter.limit} setLimit={(limit) => setFilter({ ...filter, limit })} />
          </div>
        )}
      </Loaded>
    </>
  );
}

function Call({ call }: { call: CallView }): JSX.Element {
  const { tool, server, args, principal, decision, rules, approvedBy, conversationId } = call;
  const facts = [`By ${principal}`, `decision: ${decision}`, ...rules, approvedBy && `approved by ${approvedBy}`];
  return (
    <details>
      <summary class="row">
        <span class="grow">
          <strong>{visible(server === null ? tool : `${server}: ${tool}`)}</strong>
          <small class="single">{visible(args.slice(0, 200))}</small>
        </span>
        <small class="when">
          <span>{moment(call.createdAt)}</span> <span>{duration(call.durationMs)}</span>
        </small>
        <Status of={call.outcome} />
      </summary>
      <div class="drawer stack">
        <Verbatim text={args} />
        <small>
          {visible(facts.filter(Boolean).join(' · '))} ·{' '}
          <a href={pathTo('activity', 'conversations', conversationId)}>conversation</a>
        </small>
      </div>
    </details>
  );
}

function Conversations(): JSX.Element {
  const [limit, setLimit] = useState(PAGE_SIZE);
  return (
    <Loaded query={useQuery('conversations', { limit })}>
      {(conversations) => (
        <div class="card rows">
          {conversations.length === 0 && (
            <Empty>
              No conversations yet. Run <code>postern</code> to start one.
            </Empty>
          )}
          {conversations.map(({ id, title, principal, messages, updatedAt, inputTokens, outputTokens }) => (
            <a key={id} class="row" href={pathTo('activity', 'conversations', id)}>
              <span class="grow">
                <strong>{visible(title || id)}</strong>
                <small>
                  {visible(principal)} · {counted(messages, 'message')} ·{' '}
                  {(inputTokens + outputTokens).toLocaleString()} tokens
                </small>
              </span>
              <small class="when">{moment(updatedAt)}</small>
            </a>
          ))}
          <More found={conversations.length} limit={limit} setLimit={setLimit} />
        </div>
      )}
    </Loaded>
  );
}

function Jobs(): JSX.Element {
  return (
    <Loaded query={useQuery('jobs', {})}>
      {(jobs) =>
        jobs.length > 0 ? (
          jobs.map((job) => <Job key={job.id} job={job} />)
        ) : (
          <div class="card">
            <Empty>
              No jobs yet. Schedule one with <code>postern cron add</code>.
            </Empty>
          </div>
        )
      }
    </Loaded>
  );
}

function Job({ job: { id, name, state, description, runs } }: { job: JobView }): JSX.Element {
  return (
    <article class="card rows">
      <div class="padded stack">
        <div class="buttons">
          <h3 class="grow">{visible(name)}</h3>
          <Status of={state} />
        </div>
        <Verbatim text={description} />
      </div>
      {runs.length === 0 && (
        <Empty>
          It has not run yet. To run it now: <code>postern cron run {id}</code>
        </Empty>
      )}
      {runs.map(({ id, status, startedAt, output, problems }) => (
        <details key={id}>
          <summary class="row">
            <span class="grow">
              <span>{moment(startedAt)}</span>
              <small class="single">{visible((problems[0] ?? output).slice(0, 200))}</small>
            </span>
            <Status of={status} />
          </summary>
          <div class="drawer stack">
            <Problem text={problems.join('\n')} />
            {output && <Verbatim text={output} />}
            <a href={pathTo('activity', 'conversations', id)}>Its conversation</a>
          </div>
        </details>
      ))}
    </article>
  );
}
