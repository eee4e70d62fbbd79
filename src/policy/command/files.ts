// The files that a command reads, writes or deletes.
import { posix } from 'node:path';
import { hasAnyForm, hasForm, readOptions } from './arguments.js';
import { isAbsolute, locate } from './locations.js';
import { among, type Call, type Run } from './run.js';
import { readFind } from './shell/find.js';

/** What one run does to files. Paths are absolute, and may be globs or partly unknown. */
export interface Files {
  readonly deleted: readonly string[];
  /** Moved away. */
  readonly moved: readonly string[];
  /** Made or changed, in content or in rights. */
  readonly written: readonly string[];
  /** Shown, copied or sent. */
  readonly read: readonly string[];
  /** Every other argument that could be a path. */
  readonly named: readonly string[];
}

type Words = Partial<Record<keyof Files, readonly string[]>>;

export const DELETERS = 'rm unlink srm rimraf del erase rd remove-item ri del-cli';
export const COPIERS = 'cp mv install ln rsync scp ditto';
const VIEWERS = `cat tac nl head tail less more most bat batcat strings xxd od hexdump base64 base32 cut paste rev fold \
diff comm get-content`;
const SEARCHERS = 'grep egrep fgrep zgrep rg ag ack';
const CHANGERS =
  'tee touch truncate shred sponge chmod chown chgrp chattr setfacl vi vim nvim nano ed ex emacs patch gzip gunzip bzip2 bunzip2 xz unxz';
const DATA_ONLY = 'echo printf test [ which basename dirname realpath export local declare :';
const SEARCH_VALUED = '-e -f -m -A -B -C -g -t --regexp --file --glob --type --include --exclude --exclude-dir';
/** A folder is joined to each of many names, so only its start is. */
const LONGEST_FOLDER = 256;
const CURL_UPLOADS = '-d -F -T -H --data --data-binary --data-ascii --data-urlencode --json --form --upload-file';

export function filesOf(run: Run, userHome: string): Files {
  const words = wordsOf(run, userHome);
  const redirected = (reads: boolean): string[] =>
    run.redirects.filter(({ mode }) => (mode === 'read') === reads).map(({ target }) => target);
  // On Windows, a backslash that gets past the shell's quoting parts names too.
  const slashed = (path: string): string => (userHome.startsWith('/') ? path : path.replaceAll('\\', '/'));
  // A tilde in code is one that the code is likely to expand.
  const paths = (list: readonly string[] = []): string[] =>
    list
      .filter(Boolean)
      .map((word) =>
        locate(slashed(run.code && word.startsWith('~/') ? userHome + word.slice(1) : word), slashed(run.cwd)),
      );
  return {
    deleted: paths(words.deleted),
    moved: paths(words.moved),
    written: paths([...(words.written ?? []), ...redirected(false)]),
    read: paths([...(words.read ?? []), ...redirected(true)]),
    named: paths(words.named),
  };
}

function wordsOf(run: Run, userHome: string): Words {
  const { program, args, code } = run;
  if (among(program, DATA_ONLY) || code?.language === 'shell') return {};
  const { operands } = readOptions(args);
  if (among(program, DELETERS)) {
    const isSwitch = (word: string): boolean => among(program, 'del erase rd') && /^\/[sqfpa]$/i.test(word);
    return { deleted: operands.filter((word) => !isSwitch(word)) };
  }
  if (among(program, VIEWERS)) return { read: operands };
  if (hasForm(run, 'gzip|gunzip|bzip2|bunzip2|xz|unxz -c|-l|-t|--stdout|--list|--test')) return { read: operands };
  if (among(program, CHANGERS)) return { written: changed(run) };
  if (among(program, SEARCHERS)) return { read: afterScript(args, SEARCH_VALUED, '-e -f --regexp --file') };
  if (among(program, COPIERS)) return copied(run);
  if (among(program, 'sed perl ruby awk gawk jq yq') || code) return edited(run);
  return writtenByFlag(run, userHome) ?? { named: named(run), written: outputs(args) };
}

function changed({ program, args }: Run): readonly string[] {
  const { operands } = readOptions(args, among(program, 'truncate shred touch') ? '-s -n -r -d -t' : '');
  const modeIsFlag = program === 'chmod' && args.some((arg) => /^-[rwx]+$/.test(arg));
  return operands.slice(among(program, 'chmod chown chgrp') && !modeIsFlag ? 1 : 0);
}

/** The operands after the pattern or script, which is the first unless a flag gives it. */
function afterScript(args: readonly string[], valued: string, scriptFlags: string): readonly string[] {
  const options = readOptions(args, valued);
  return options.operands.slice(options.has(scriptFlags) ? 0 : 1);
}

/** The operands of `cp`, `mv` and their like. `intoFolder` is for a target that a flag names as a folder. */
export function transferOf({ program, args }: Call): {
  sources: readonly string[];
  target: string;
  intoFolder: boolean;
} {
  const valued =
    { rsync: '-e --exclude --include', scp: '-i -P -o -F -J' }[program] ?? '-t -m -o -g --target-directory';
  const options = readOptions(args, valued);
  const [folder] = options.values('-t --target-directory');
  const target = folder ?? (options.operands.length > 1 ? options.operands.at(-1) : undefined) ?? '.';
  const sources =
    folder === undefined && options.operands.length > 1 ? options.operands.slice(0, -1) : options.operands;
  return { sources, target, intoFolder: folder !== undefined };
}

function copied(run: Run): Words {
  const { program, args } = run;
  const { sources, target, intoFolder } = transferOf(run);
  // The target may be a folder, in which each source keeps its name.
  const inside = sources.map((source) => `${target.slice(0, LONGEST_FOLDER)}/${posix.basename(source)}`);
  const mayBeFolder = intoFolder || !/[^/.]\.\w+$/.test(target);
  return {
    written: [target, ...(mayBeFolder ? inside : [])],
    read: sources,
    moved: program === 'mv' ? sources : [],
    deleted: program === 'rsync' && args.some((arg) => arg.startsWith('--del')) ? [target] : [],
  };
}

export function editsInPlace(run: Run): boolean {
  return (
    (among(run.program, 'sed perl ruby yq') && run.args.some((arg) => /^-[Ernpszulaw0-9]*i|^--in-?place/.test(arg))) ||
    (among(run.program, 'awk gawk') && run.args.includes('inplace'))
  );
}

const QUOTED_PATH = /["'`]([~/.\w$][^\s"'`]{0,255})(?=["'`])/g;
const WRITES =
  /(?<!stdout\.|stderr\.)write|append|["'][wa][b+]?["']|unlink|remove|rename|rmtree|rmSync|copy|sqlite|Database|> ?"/i;

function edited(run: Run): Words {
  const isFilter = among(run.program, 'sed perl ruby awk gawk jq yq');
  const files = afterScript(
    run.args.filter((_arg, at) => !among(run.args[at - 2] ?? '', '--arg --argjson')),
    '-e -f -F -v --expression --file --arg --argjson',
    '-e -f --expression --file',
  );
  const literals = Array.from(run.code?.text.matchAll(QUOTED_PATH) ?? [], ([, path = '']) => path);
  // In code only a path from the root or the home folder is sure to be one; `.env` is as likely a property.
  const paths = literals.filter((path) => /^~?\/[\w.]/.test(path));
  const writes = paths.length > 0 && WRITES.test(run.code?.text ?? '');
  return {
    written: [...(editsInPlace(run) ? files : []), ...(writes ? paths : [])],
    read: [...(isFilter && !editsInPlace(run) ? files : []), ...paths],
    named: isFilter ? [] : run.args.filter((arg) => arg !== run.code?.text),
  };
}

function writtenByFlag(run: Run, userHome: string): Words | undefined {
  const { program, args } = run;
  switch (program) {
    case 'dd':
      return { written: valuesOf(args, 'of='), read: valuesOf(args, 'if=') };
    case 'find': {
      const { deletes, found, outputFiles } = readFind(args);
      return { deleted: deletes ? found : [], written: outputFiles, named: found };
    }
    case 'curl': {
      const options = readOptions(args, `-o --output --output-dir -X -u -A -w ${CURL_UPLOADS}`);
      const attached = options
        .values(CURL_UPLOADS)
        .flatMap((value) => /^(?:[\w-]*=?)[@<]([^;]+)/.exec(value)?.[1] ?? []);
      const local = options.operands.flatMap((url) => /^file:\/\/(.*)/i.exec(url)?.[1] ?? []);
      const read = [...attached, ...local, ...options.values('-T --upload-file')];
      return { written: options.values('-o --output --output-dir'), read };
    }
    case 'wget': {
      const [output, upload] = ['-O -P --output-document --directory-prefix', '--post-file --body-file'];
      const options = readOptions(args, `${output} ${upload}`);
      return { written: options.values(output), read: options.values(upload) };
    }
    case 'sort':
    case 'unzip': {
      const flags = program === 'sort' ? '-o --output' : '-d';
      const options = readOptions(args, flags);
      return { written: options.values(flags), read: options.operands };
    }
    case 'tar':
    case 'zip':
      return archived(run);
    case 'sqlite3':
      return {
        [hasForm(run, 'sqlite3 -readonly') ? 'read' : 'written']: readOptions(
          args,
          '-cmd -init -separator',
        ).operands.slice(0, 1),
        named: args,
      };
    case 'ssh-keygen':
      return hasForm(run, 'ssh-keygen -l|-y|-F')
        ? {}
        : { written: hasForm(run, 'ssh-keygen -f') ? readOptions(args, '-f').values('-f') : [`${userHome}/.ssh`] };
    default:
      return undefined;
  }
}

function archived({ program, args }: Run): Words {
  // tar takes its first flags with no dash.
  const dashed = args.map((arg, at) => (program === 'tar' && at === 0 && !arg.startsWith('-') ? `-${arg}` : arg));
  const options = readOptions(dashed, program === 'tar' ? '-f -C --file --directory --exclude' : '-x');
  const folders = options.values('-C --directory');
  if (program === 'tar' && options.has('-x --extract')) return { written: folders };
  const [folder] = folders;
  const read = options.operands.map((file) =>
    folder && !isAbsolute(file) ? `${folder.slice(0, LONGEST_FOLDER)}/${file}` : file,
  );
  return { read };
}

function valuesOf(args: readonly string[], key: string): string[] {
  return args.filter((arg) => arg.startsWith(key)).map((arg) => arg.slice(key.length));
}

/** Most programs name their output alike. Only a full path counts, as `-o` also means "option". */
function outputs(args: readonly string[]): string[] {
  const given = args.filter((_arg, at) => among(args[at - 1] ?? '', '-o -out -keyout --out --output'));
  return [...given, ...valuesOf(args, '--output=')].filter(isAbsolute);
}

function named(run: Run): string[] {
  if (hasAnyForm(run, ['git commit|tag|log|grep|notes', 'gh pr|issue'])) return [];
  return run.args.map((arg) => arg.replace(/^-[\w-]+=|^@/, '')).filter((arg) => !arg.startsWith('-'));
}
