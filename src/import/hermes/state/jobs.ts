import { join } from 'node:path';
import { checkedPrompt, jobName, skillNames } from '../../../jobs/draft.js';
import { deliveryText } from '../../../jobs/records.js';
import { describeSchedule, nextTime, openZone, parseSchedule, systemTimeZone } from '../../../jobs/schedule.js';
import { errorMessage } from '../../../lib/errors.js';
import type { Home } from '../../../lib/home.js';
import { sha256 } from '../../../lib/ids.js';
import {
  asNumber,
  asObject,
  asObjects,
  asText,
  asTexts,
  canonicalJson,
  isJsonObject,
  type JsonObject,
} from '../../../lib/json.js';
import type { Environment } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import { toolsetOf } from '../../../mcp/tools/names.js';
import type { Store } from '../../../store/index.js';
import type { JobDefinition, NewJob } from '../../../store/jobs.js';
import { idText, type Part, readJsonFile } from './part.js';

/** Hermes' config and `.env`. */
type BackendContext = { settings: JsonObject; variables: Environment };

/** Fields that change what a job does, and that it goes without here. */
const LEFT_BEHIND = ['base_url', 'context_from'];

/** Jobs come paused, since Hermes may still be running them. */
export async function jobParts(hermes: Home, store: Store | undefined, around: BackendContext): Promise<Part[]> {
  const file = await readJsonFile(join(hermes.root, 'cron', 'jobs.json'));
  const listed = isJsonObject(file) ? file.jobs : file;
  const present = new Set((await store?.jobs.list())?.map(({ id }) => id));
  return asObjects(listed).flatMap((raw): Part[] => {
    const given = idText(raw.id);
    const id = /^\w{1,64}$/.test(given) ? given : sha256(given || canonicalJson(raw)).slice(0, 12);
    if (present.has(id)) return [];
    try {
      const job = readJob(id, raw, around);
      const { name, schedule, timeZone } = job.definition;
      const without = LEFT_BEHIND.filter((field) => String(raw[field] ?? '') !== '');
      const text =
        `job "${name}", paused: ${describeSchedule(schedule, timeZone)}, to ${deliveryText(job.definition)}` +
        `${without.length > 0 ? `, without its ${without.join(' and ')}` : ''}. To start it: postern cron resume ${id}`;
      return [{ text, save: async (into) => void (await into.jobs.add(job)) }];
    } catch (error) {
      return [{ text: `job "${oneLine(idText(raw.name) || id, 50)}" is not brought: ${errorMessage(error)}` }];
    }
  });
}

function readJob(id: string, raw: JsonObject, { settings, variables }: BackendContext): NewJob {
  if (raw.script || raw.no_agent) throw new Error('it runs a script, and a job here is a prompt');
  const now = Date.now();
  const timeZone = variables.HERMES_TIMEZONE || asText(settings.timezone) || systemTimeZone();
  openZone(timeZone);
  const schedule = parseSchedule(scheduleText(raw), timeZone, now);
  const prompt = checkedPrompt(idText(raw.prompt));
  const times = Math.floor(asNumber(asObject(raw.repeat).times) ?? 0);
  const completed = Math.floor(asNumber(asObject(raw.repeat).completed) ?? 0);
  const definition: JobDefinition = {
    name: jobName(asText(raw.name), prompt),
    prompt,
    schedule,
    timeZone,
    deliver: targetsOf(raw),
    repeat: times > 0 && schedule.kind !== 'once' ? times : undefined,
    toolsets: toolsetsOf(raw, settings),
    skills: skillNames([...asTexts(raw.skills), asText(raw.skill) ?? '']),
    workdir: asText(raw.workdir),
    model: asText(raw.model),
    provider: asText(raw.provider),
  };
  const nextRunAt = times > 0 && completed >= times ? null : nextTime(schedule, timeZone, now);
  if (nextRunAt === null) throw new Error('its time has passed');
  return { id, definition, madeBy: 'owner', paused: true, nextRunAt, completed };
}

function scheduleText({ schedule }: JsonObject): string {
  if (!isJsonObject(schedule)) return idText(schedule);
  if (schedule.kind === 'interval') return `every ${idText(schedule.minutes)}m`;
  return idText(schedule.kind === 'once' ? schedule.run_at : schedule.expr);
}

/** Targets are checked when the job is resumed. */
function targetsOf({ deliver, origin }: JsonObject): string[] {
  const { platform, chat_id, thread_id } = asObject(origin);
  const chat = chat_id ? [platform, chat_id, thread_id].map(idText).filter(Boolean).join(':') : [];
  return String(deliver ?? '')
    .split(',')
    .map((target) => target.trim())
    .flatMap((target) => (target === 'origin' ? chat : target))
    .filter((target) => target !== '' && target !== 'local');
}

/** In Hermes a list that names no server, and does not say `no_mcp`, comes with all of them. */
function toolsetsOf(raw: JsonObject, settings: JsonObject): string[] | undefined {
  const own = asTexts(raw.enabled_toolsets);
  const names = own.length > 0 ? own : asTexts(asObject(settings.platform_toolsets).cron);
  if (names.length === 0 || names.some((name) => name === 'all' || name.startsWith('hermes-'))) return undefined;
  const servers = Object.entries(asObject(settings.mcp_servers)).flatMap(([name, entry]) =>
    asObject(entry).enabled === false && !names.includes(name) ? [] : name,
  );
  const isChosen = names.some((name) => name === 'no_mcp' || servers.includes(name));
  return [...names, ...(isChosen ? [] : servers)]
    .filter((name) => name !== 'no_mcp')
    .map((name) => (servers.includes(name) ? toolsetOf(name) : name));
}
