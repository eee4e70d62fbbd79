// Reads a skill's files.
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseYaml, toJson } from '../../config/yaml.js';
import { PosternError } from '../../lib/errors.js';
import { decodeForShowing, withNote } from '../../lib/files.js';
import { isJsonObject, type Json, type JsonObject } from '../../lib/json.js';
import { oneLine } from '../../lib/text.js';
import { isGuardedFromReading, isInside } from '../../policy/paths.js';
import type { KnownPaths } from '../../types/findings.js';
import { SKILL_NAME, type SkillFolder } from './folders.js';

export interface Skill {
  readonly folder: SkillFolder;
  readonly name: string;
  readonly description: string;
  readonly variables: readonly string[];
  readonly runsHere: boolean;
  /** The whole of SKILL.md. */
  readonly text: string;
}

const LARGEST_BYTES = 1024 * 1024;
const MAX_DESCRIPTION_CHARS = 1024;
const MAX_VARIABLES = 50;
const MAX_FILES = 200;
const PLATFORMS: Partial<Record<NodeJS.Platform, string>> = { darwin: 'macos', win32: 'windows' };

export async function readSkill(folder: SkillFolder, knownPaths: KnownPaths): Promise<Skill> {
  const { text } = await readInside(folder, folder.file, knownPaths);
  const fields = frontMatter(text);
  const platforms = listOf(fields.platforms);
  const legacy = isJsonObject(fields.prerequisites) ? fields.prerequisites.env_vars : undefined;
  const variables = [...listOf(fields.required_environment_variables), ...listOf(legacy)]
    .map((entry) => (isJsonObject(entry) ? entry.name : entry))
    // A name with a wildcard would stand for every variable that it matches.
    .filter((name): name is string => typeof name === 'string' && /^[A-Za-z_]\w*$/.test(name));
  return {
    folder,
    text,
    name: typeof fields.name === 'string' && SKILL_NAME.test(fields.name) ? fields.name : folder.name,
    description: typeof fields.description === 'string' ? oneLine(fields.description, MAX_DESCRIPTION_CHARS) : '',
    variables: [...new Set(variables)].slice(0, MAX_VARIABLES),
    runsHere:
      platforms.length === 0 ||
      platforms.some((name) => name === process.platform || name === PLATFORMS[process.platform]),
  };
}

/** The skill's folder may itself be a link. Nothing in it can lead out of it. */
export async function readInside(
  folder: SkillFolder,
  file: string,
  knownPaths: KnownPaths,
): Promise<{ path: string; text: string }> {
  const refuse = (why: string): PosternError => new PosternError('skill_file', `${oneLine(file, 200)} ${why}.`);
  const root = await realpath(folder.path);
  const spelt = resolve(root, file);
  // One answer for both, so that it does not tell what exists outside.
  const path = isInside(root, spelt) ? await realpath(spelt).catch(() => undefined) : undefined;
  if (!path || !isInside(root, path))
    throw refuse("is not a file inside the skill's folder. Use one of its linked_files");
  if (isGuardedFromReading(path, knownPaths)) throw refuse('may hold secrets');
  const info = await stat(path);
  if (!info.isFile()) throw refuse('is not a regular file');
  if (info.size > LARGEST_BYTES) throw refuse('is larger than 1 MiB');
  const text = withNote(decodeForShowing(await readFile(path), file));
  if (text.includes('\0') && !/\.md$/i.test(file))
    throw refuse('is not text, or is UTF-16 without a byte order mark and needs saving as UTF-8');
  return { path, text: text.replaceAll('\0', '') };
}

/** Nearest first. Links to folders are not followed. */
export async function linkedFiles({ path, file }: SkillFolder): Promise<string[]> {
  const files: string[] = [];
  const folders = [''];
  for (const [index, folder] of folders.entries()) {
    if (index >= MAX_FILES || files.length >= MAX_FILES) break;
    for (const entry of await readdir(join(path, folder), { withFileTypes: true }).catch(() => [])) {
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      if (entry.isDirectory()) folders.push(`${folder}${entry.name}/`);
      else if (folder + entry.name !== file) files.push(folder + entry.name);
    }
  }
  return files.slice(0, MAX_FILES).sort();
}

function frontMatter(text: string): JsonObject {
  const yaml =
    /^\s*---[ \t]*\r?\n([\s\S]*?)^---[ \t]*\r?$/m.exec(text.trimStart().startsWith('---') ? text : '')?.[1] ?? '';
  const parse = (source: string): JsonObject => toJson(parseYaml(source, 'its front matter').root) as JsonObject;
  try {
    return parse(yaml);
  } catch {
    // Many published skills have a colon in an unquoted description.
    return parse(yaml.replace(/^description:[ \t]+(.*)/m, (_line, value) => `description: ${JSON.stringify(value)}`));
  }
}

function listOf(value: Json | undefined): Json[] {
  return [value ?? []].flat();
}
