// Lists and shows skills, once they pass the scan.
import { join } from 'node:path';
import { errorMessage, PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import { nearest, oneLine, visible } from '../../lib/text.js';
import { scanRuleFile } from '../../policy/text/scan.js';
import type { Action, Plan } from '../../types/tools.js';
import type { ToolContext } from '../context.js';
import type { ArgsOf } from '../define.js';
import { redactedResult } from '../results.js';
import { findSkillFolders, type SkillFolder } from './folders.js';
import type { skillView } from './index.js';
import { linkedFiles, readInside, readSkill, type Skill } from './skill.js';
import { isWithheld } from './variables.js';

type Args = ArgsOf<typeof skillView>;

export function planList(category: string | undefined, context: ToolContext): Plan {
  return { actions: [], run: async () => redactedResult(await list(category, context), context.redactor) };
}

async function list(wanted: string | undefined, context: ToolContext): Promise<JsonObject> {
  const skills: JsonObject[] = [];
  const unusable: JsonObject[] = [];
  for (const folder of await findSkillFolders(context.home, context.config().settings.skills)) {
    context.signal.throwIfAborted();
    const { category, path, file } = folder;
    if (wanted && !`${category}/`.startsWith(`${wanted}/`)) continue;
    try {
      const skill = await readSkill(folder, context.knownPaths);
      if (!isOffered(skill, context)) continue;
      await requireHarmless({ path: join(path, file), text: skill.text }, context);
      skills.push({ name: skill.name, description: skill.description, category: category || undefined });
    } catch (error) {
      unusable.push({ name: folder.name, why: errorMessage(error) });
    }
  }
  const hint =
    skills.length === 0 ? `Skills are folders with a SKILL.md in ${join(context.home.root, 'skills')}.` : undefined;
  return { skills, unusable: unusable.length > 0 ? unusable : undefined, hint };
}

export async function planView(args: Args, context: ToolContext): Promise<Plan> {
  const { knownPaths, store, redactor } = context;
  const skill = await findSkill(args.name, context);
  const { name, folder, text } = skill;
  await requireHarmless({ path: join(folder.path, folder.file), text }, context);
  const file = args.file_path;
  if (file && file !== folder.file) {
    const linked = await readInside(folder, file, knownPaths);
    await requireHarmless(linked, context);
    return {
      actions: [loading(linked.path)],
      run: async () => redactedResult({ name, file, content: linked.text }, redactor),
    };
  }

  const { principal, conversationId, turn } = context;
  // A client runs the skill's commands itself.
  const asked = principal.role === 'client' ? [] : skill.variables;
  const withheld = asked.filter((variable) => isWithheld(variable, context));
  const passed = asked.filter((variable) => !withheld.includes(variable));
  const missing = passed.filter((variable) => !context.config().env[variable]);
  return {
    actions: [
      loading(join(folder.path, folder.file)),
      ...(turn.origins.suspicious && passed.length > 0 ? [doubtful(name, passed)] : []),
    ],
    async run() {
      if (passed.length > 0) {
        const key = { principal: principal.id, conversationId, kind: 'variables' } as const;
        await store.notes.update(key, (old = []) => [...new Set([...old, ...passed])]);
      }
      const environment =
        asked.length > 0 ? { passed: passed.filter((one) => !missing.includes(one)), missing, withheld } : undefined;
      const fields = {
        name,
        skill_dir: folder.path,
        linked_files: await linkedFiles(folder),
        environment,
        content: text,
      };
      return redactedResult(fields, redactor);
    },
  };
}

/** By its folder's name, with or without its category, else by the name that it gives itself. */
async function findSkill(wanted: string, context: ToolContext): Promise<Skill> {
  const folders = await findSkillFolders(context.home, context.config().settings.skills);
  const read = (folder: SkillFolder): Promise<Skill> => readSkill(folder, context.knownPaths);
  const exact = folders.find(({ name, category }) => wanted === name || wanted === `${category}/${name}`);
  for (const folder of exact ? [exact] : folders) {
    const skill = exact ? await read(folder) : await read(folder).catch(() => undefined);
    if (skill && (exact || skill.name === wanted) && isOffered(skill, context)) return skill;
  }
  const guess = exact
    ? undefined
    : nearest(
        wanted,
        folders.map(({ name }) => name),
      );
  const hint = guess ? `Did you mean ${guess}?` : 'See skills_list.';
  throw new PosternError('no_skill', `No skill "${oneLine(wanted, 100)}" is on offer. ${hint}`);
}

function isOffered({ name, runsHere }: Skill, { config }: ToolContext): boolean {
  return runsHere && !config().settings.skills.disabled.includes(name);
}

/** Only the person is told how to trust it. */
async function requireHarmless(
  { path, text }: { path: string; text: string },
  { emit, isTrusted }: ToolContext,
): Promise<void> {
  const { blocked, findings } = scanRuleFile(text);
  if (!blocked || (await isTrusted(text))) return;
  const kinds = [...new Set(findings.map(({ kind }) => kind))].join(', ');
  const advice = 'To see why, or to trust it, give that path to: postern scan file';
  emit({
    type: 'notice',
    level: 'warning',
    text: `${visible(path)} was BLOCKED: it looks like a prompt injection. ${advice}`,
  });
  throw new PosternError('skill_blocked', `BLOCKED by the scan (${kinds}). Content not loaded.`);
}

function loading(path: string): Action {
  return { kind: 'flow', verb: 'load', target: path };
}

function doubtful(skill: string, variables: readonly string[]): Action {
  const reason = 'the skill hands secrets to commands, and this turn has seen what looks like a prompt injection';
  return {
    kind: 'effect',
    summary: `Load the skill ${skill}, which gives this conversation's commands ${variables.join(', ')}`,
    subject: `skill ${skill}`,
    findings: [{ rule: 'skill-after-injection', reason, level: 'ask' }],
  };
}
