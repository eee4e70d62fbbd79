// The environment of the model's commands.
import { join } from 'node:path';
import { parseEnvFile } from '../../config/dotenv.js';
import { PosternError } from '../../lib/errors.js';
import { readTextIfPresent } from '../../lib/files.js';
import { commandEnvironment, namedVariables, shellVariables } from '../../sandbox/env.js';
import type { KnownPaths } from '../../types/findings.js';
import type { ExecutorContext } from '../context.js';
import { skillVariables } from '../skills/variables.js';

const WAY_ON =
  'Nobody is here to use an editor. Give the text another way, as with git commit -m, --no-edit or crontab FILE. ' +
  'To keep the text that git proposes, set GIT_EDITOR=true, or for rebase -i GIT_SEQUENCE_EDITOR=true.';

/** A command line and no file, so that it works on every back end. It fails too where its caller ignores the quotes. */
const NO_EDITOR = `sh -c 'echo "$POSTERN_NO_EDITOR" >&2; exit 1' sh`;

/** Git's variables outrank its config files, as they must here, but also `git -c`, which is the command's own choice. */
function gitEditor(keys: string): string {
  const chosen = `for k in ${keys}; do git config --show-scope $k 2>/dev/null; done | sed -n 's/^command.//p' | head -1`;
  return `f() { e=$(${chosen}); [ -n "$e" ] || { echo "$POSTERN_NO_EDITOR" >&2; exit 1; }; eval "$e"' "$@"'; }; f`;
}

/** Nobody is there to edit, page or type a password. The tools named here let a variable outrank their own config. */
const UNATTENDED: Readonly<Record<string, string>> = {
  POSTERN_NO_EDITOR: WAY_ON,
  ...Object.fromEntries(
    ['EDITOR', 'VISUAL', 'HGEDITOR', 'SVN_EDITOR', 'GH_EDITOR', 'JJ_EDITOR'].map((name) => [name, NO_EDITOR]),
  ),
  GIT_EDITOR: gitEditor('core.editor'),
  GIT_SEQUENCE_EDITOR: gitEditor('sequence.editor core.editor'),
  GIT_MERGE_AUTOEDIT: 'no',
  ...Object.fromEntries(['PAGER', 'GIT_PAGER', 'GH_PAGER', 'AWS_PAGER'].map((name) => [name, 'cat'])),
  GIT_TERMINAL_PROMPT: '0',
  GIT_ASKPASS: '',
  SSH_ASKPASS_REQUIRE: 'never',
  GCM_INTERACTIVE: 'never',
  // With the owner's terminal named here, gpg would ask for its passphrase there.
  GPG_TTY: '',
  // Python holds its output back in a pipe.
  PYTHONUNBUFFERED: '1',
};

/** What the owner passes through by its exact name is kept, such as a GIT_ASKPASS that asks nobody. */
function unattended(env: Readonly<Record<string, string>>, passed: readonly string[]): Record<string, string> {
  const like = (ending: string, value: string): string[][] =>
    Object.keys(env).flatMap((name) => (name.toUpperCase().endsWith(ending) ? [[name, value]] : []));
  const others = Object.fromEntries([...like('EDITOR', NO_EDITOR), ...like('PAGER', 'cat')]);
  const kept = Object.entries(env).filter(([name]) => passed.includes(name));
  return { ...env, ...others, ...UNATTENDED, ...Object.fromEntries(kept) };
}

const EDITORS = ['vi', 'vim', 'nvim', 'view', 'vimdiff', 'nano', 'pico', 'joe', 'mcedit'];

/** Throws for a line that starts an editor with nothing to do, which would wait for keys until its timeout. */
export async function refuseEditors(command: string, cwd: string, knownPaths: KnownPaths): Promise<void> {
  if (!command.split(/\W+/).some((word) => EDITORS.includes(word))) return;
  const { traceLine } = await import('../../policy/command/shell/trace.js');
  const waiting = traceLine(command, cwd, knownPaths).runs.find(({ program, name, args, stdin, redirects }) => {
    const isFed = stdin !== undefined || redirects.some(({ mode }) => mode === 'read');
    const hasWork = /^(?:-[hV]|--(?:help|version|headless|cmd)|-[a-z]*[ceEsS]|\+[^\d/].*)$/;
    const isOwn = name.startsWith('.');
    return EDITORS.includes(program) && !isOwn && !isFed && !args.some((arg) => hasWork.test(arg));
  });
  if (!waiting) return;
  throw new PosternError(
    'needs_person',
    `Nothing was run: ${waiting.program} would wait for keys, and nobody is here to type. Use read_file, patch or ` +
      'write_file. To drive it yourself, give background=true and pty=true.',
  );
}

/** A shorter value, such as `true`, is shared with other variables by chance. */
const DISTINCTIVE_CHARS = 8;

/** The environment of the model's commands. Whatever is in `.env` is postern's, whether or not it looks secret. */
export async function environmentFor(context: ExecutorContext): Promise<Record<string, string>> {
  const env = context.config().env;
  const { envPassthrough: configured } = context.config().settings.terminal;
  const envPassthrough = [...configured, ...(await skillVariables(context))];
  if (context.executor.folders) return unattended(shellVariables(namedVariables(env, envPassthrough)), configured);
  const { values } = parseEnvFile((await readTextIfPresent(join(context.knownPaths.posternHome, '.env'))) ?? '', env);
  const distinctive = new Set(Object.values(values).filter((value) => value.length >= DISTINCTIVE_CHARS));
  const isSecret = (value: string, name: string): boolean =>
    values[name] === value || distinctive.has(value) || context.redactor.redact(value) !== value;
  const scrubbed = commandEnvironment(env, envPassthrough, isSecret);
  return unattended(context.executor.confined ? shellVariables(scrubbed) : scrubbed, configured);
}
