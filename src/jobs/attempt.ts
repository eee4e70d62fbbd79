import { errorMessage } from '../lib/errors.js';
import { nearest, oneLine } from '../lib/text.js';
import type { RunReport } from '../store/job-runs.js';
import { type Job, type JobDefinition, jobPrincipalId } from '../store/jobs.js';
import { contentText } from '../types/content.js';
import type { HostEvent, TurnResult, TurnStop } from '../types/events.js';
import { takeMedia } from '../types/sending.js';
import type { Principal } from '../types/tools.js';
import { wallText } from './schedule/zone.js';
import type { JobKit, JobTurn } from './types.js';

const MAX_LINES = 20;
const LINE_CHARS = 500;
const GAVE_UP = '[FAILED]';
const SILENT = '[SILENT]';

const STOPS: Readonly<Record<Exclude<TurnStop, 'answered'>, string>> = {
  error: 'The model failed.',
  cancelled: 'It was stopped before the model answered.',
  step_limit: 'The step limit, agent.max_turns, was reached before the model answered.',
  length: "The answer was cut off at the model's output limit.",
  filtered: "The provider's content filter stopped the answer.",
};

/** `sendable` is false for an answer that is unfinished, or that says there is nothing to send. */
export type Attempt = Omit<RunReport, 'deliveries'> & { sendable: boolean };

/** Runs the job's turn and judges it by what happened, not only by what the model says. Never rejects. */
export async function attempt(kit: JobKit, job: Job, conversationId: string, signal: AbortSignal): Promise<Attempt> {
  const { definition, madeBy } = job;
  const principal: Principal = { id: jobPrincipalId(job.id), role: 'job', scope: { toolsets: definition.toolsets } };
  const [refusals, warnings] = [new Set<string>(), new Set<string>()];
  let missing: string[] = [];
  const emit = (event: HostEvent): void => {
    if (event.type === 'notice' && event.level === 'warning') {
      warnings.add(event.text);
      kit.notify({ level: 'warning', text: `${definition.name}: ${event.text}` });
    }
    if (event.type !== 'tool_end') return;
    const { name, outcome, result } = event;
    if (outcome === 'denied' || outcome === 'expired') refusals.add(`${name}: ${contentText(result.content)}`);
    // A slip in a name that the model then put right is no missing tool.
    if (outcome === 'ok') missing = missing.filter((slip) => !name.endsWith(`__${slip}`) && !nearest(slip, [name]));
  };
  const onMissingTool = (name: string): void => void missing.push(name);
  const afterAnswer: JobTurn['afterAnswer'] = async (answer, call) => {
    for (const problem of await attachFiles(definition, answer.trim(), call)) refusals.add(problem);
  };

  const briefing = briefingFor(definition, kit.clock.now());
  const ending = await kit
    .runTurn({ definition, madeBy, principal, conversationId, briefing, signal, emit, onMissingTool, afterAnswer })
    .catch((error: unknown) => ({ stop: 'error' as const, text: '', error: errorMessage(error) }));
  const output = kit.redactor.redact(ending.text.trim());
  const absent = [...new Set(missing)].map((name) => `The tool ${name} was called, and is not available.`);
  const lines = (texts: readonly string[]): string[] =>
    texts.slice(0, MAX_LINES).map((line) => oneLine(kit.redactor.redact(line), LINE_CHARS));
  const shortfall = shortfallOf({ ...ending, text: output });
  return {
    output,
    problems: lines([...(shortfall ? [shortfall] : []), ...absent, ...refusals]),
    warnings: lines([...warnings].filter((warning) => ![...refusals].some((refusal) => refusal.startsWith(warning)))),
    sendable: !shortfall && !isSilent(output) && takeMedia(output).text !== '',
  };
}

function isSilent(answer: string): boolean {
  return answer.startsWith(SILENT) || answer.endsWith(`\n${SILENT}`);
}

/** As in a chat, a file leaves this machine only as a call of `send_message`. Gives what went wrong. */
async function attachFiles(
  { deliver }: JobDefinition,
  answer: string,
  call: Parameters<JobTurn['afterAnswer']>[1],
): Promise<string[]> {
  const { paths } = takeMedia(answer);
  if (paths.length === 0 || isSilent(answer) || answer.startsWith(GAVE_UP)) return [];
  const message = paths.map((path) => `MEDIA:${path}`).join('\n');
  const problems: string[] = [];
  for (const target of deliver) {
    const { outcome, result } = await call({ name: 'send_message', args: { target, message } });
    if (outcome !== 'ok') problems.push(`Attaching files for ${target}: ${contentText(result.content)}`);
  }
  return problems;
}

function briefingFor({ timeZone }: JobDefinition, now: number): string {
  return [
    `This is a scheduled job, run at ${wallText(now, timeZone)} (${timeZone}) with nobody present.`,
    'Your answer is delivered for you: do not send it yourself.',
    'If the task asks you to attach a file, write MEDIA:<path> on a line of its own.',
    `If there is nothing to report, answer only ${SILENT}.`,
    `If you cannot do the task, as when a tool is missing, begin your answer with ${GAVE_UP} and say why.`,
  ].join(' ');
}

function shortfallOf({ stop, text, error }: Pick<TurnResult, 'stop' | 'text' | 'error'>): string | undefined {
  if (stop !== 'answered') return error ?? STOPS[stop];
  if (text === '') return 'The model gave an empty answer.';
  return text.startsWith(GAVE_UP) ? `The model could not do it: ${text.slice(GAVE_UP.length)}` : undefined;
}
