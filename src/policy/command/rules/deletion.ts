import { posix } from 'node:path';
import { hasAnyForm, hasForm } from '../arguments.js';
import { DELETERS, editsInPlace } from '../files.js';
import { shellPath } from '../locations.js';
import { among, isKnown, OWN_TEMPORARY } from '../run.js';
import { isDisk } from './never.js';
import type { Rule, Subject } from './rule.js';

/** Only names that tools make and nobody keeps work in. `build`, `out` and `target` are sources in some projects. */
const REMADE = `node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .next .nuxt .svelte-kit .turbo \
.parcel-cache .vite .nyc_output .eslintcache .coverage htmlcov .DS_Store`;
const REMADE_FILES = /\.(?:py[co]|o|class|tsbuildinfo|egg-info)$/;
const HARMLESS_DEVICE =
  /^\/dev\/(?:null|zero|full|u?random|std(?:in|out|err)|tty|fd|pts|shm|tcp|udp|clipboard)(?:\/|$)/;

function isDisposable(path: string, { knownPaths, cwd }: Subject): boolean {
  if (path.startsWith(OWN_TEMPORARY)) return true;
  const project = knownPaths.project && shellPath(knownPaths.project);
  if (project === undefined || !isKnown(path) || !path.startsWith(`${project}/`)) return false;
  // The command itself must name it: after a `cd node_modules` that fails, `rm -rf *` is in the project.
  const names = path.slice((`${path}/`.startsWith(`${cwd}/`) ? cwd : project).length + 1).split('/');
  return names.some((name) => among(name, REMADE)) || REMADE_FILES.test(posix.basename(path));
}

function losesFiles(subject: Subject): boolean {
  return subject.files.deleted.some((path) => !isDisposable(path, subject));
}

/** Its operands come from a search or a list. */
function isHanded({ via }: Subject): boolean {
  return via.some((program) => among(program, 'find fd fdfind xargs parallel'));
}

function deletesNamed(subject: Subject): boolean {
  return among(subject.program, DELETERS) && !isHanded(subject) && losesFiles(subject);
}

function isRecursive(subject: Subject): boolean {
  const { program, args } = subject;
  return (
    among(program, 'rimraf rd del-cli') ||
    hasForm(subject, `${program} -r|-R|--recursive`) ||
    args.some((arg) => /^\/s$/i.test(arg))
  );
}

function emptiesFile({ name, program, args, redirects, files }: Subject): boolean {
  if (program === 'truncate') return true;
  if (among(program, 'cp mv')) return args.includes('/dev/null');
  const printsNothing =
    among(program, ': true') ||
    (program === 'cat' && args[0] === '/dev/null') ||
    (among(program, 'echo printf') && args.every((arg) => arg === '' || arg === '-n'));
  const overwrites =
    redirects.some(({ mode }) => mode === 'write') && files.written.some((path) => !path.startsWith('/dev/'));
  // The shell empties the target before the program reads it.
  const ownInput = files.read.some((path) => path === files.written.at(-1));
  return overwrites && (printsNothing || ownInput || name === '');
}

export const DELETION: readonly Rule[] = [
  {
    id: 'recursive-delete',
    reason: 'deletes a folder and all that is in it',
    when: (subject) =>
      (deletesNamed(subject) && isRecursive(subject)) ||
      (subject.program === 'rmdir' && subject.args.some((arg) => /^\/s$/i.test(arg))),
    matches: [
      'rm -rf src',
      'rm old -r',
      'rm --recursive /tmp/x',
      'npx rimraf docs',
      'rm -rf node_modules/../src',
      'cmd /c "rd /s /q C:\\data"',
      'pwsh -Command "Remove-Item -Recurse x"',
    ],
    passes: ['rm -rf node_modules .next', 'd=$(mktemp -d); rm -rf "$d"', 'rmdir empty', 'git rm -r --cached x'],
  },
  {
    id: 'delete-file',
    reason: 'deletes files for good',
    when: (subject) => deletesNamed(subject) && !isRecursive(subject),
    matches: ['rm notes.txt', 'rm -f /var/data/*.csv', 'unlink a'],
    passes: ['rm -f *.pyc main.o', 'rm', 'npm rm left-pad'],
  },
  {
    id: 'find-delete',
    reason: 'deletes every file that a search finds',
    when: (subject) =>
      [subject.program, ...subject.via].some((program) => among(program, 'find fd fdfind')) && losesFiles(subject),
    matches: [
      'find . -name "*.md" -delete',
      'find . -mtime +7 -exec rm {} \\;',
      'find . ! -name "*.pyc" -delete',
      'find . -delete -name "*.o"',
      'fd -e log -x rm',
    ],
    passes: ['find . -name "*.pyc" -delete', 'find . -name __pycache__ -exec rm -rf {} +', 'find . -name x -print'],
  },
  {
    id: 'xargs-delete',
    reason: 'deletes every file in a list',
    when: (subject) => subject.via.some((program) => among(program, 'xargs parallel')) && losesFiles(subject),
    matches: ['ls | xargs rm', 'xargs -0 -I{} rm -f {} < list', 'ls | parallel rm'],
    passes: ['ls | xargs wc -l', 'find . -name "*.pyc" | xargs rm'],
  },
  {
    id: 'shred',
    reason: 'overwrites files so that they cannot be recovered',
    forms: ['shred|wipe|srm|scrub|sdelete|nwipe|sfill'],
    matches: ['shred -u notes.txt'],
    passes: ['man shred', 'shred --help'],
  },
  {
    id: 'empty-file',
    reason: 'throws away the contents of a file',
    when: emptiesFile,
    matches: ['> notes.txt', ': > app.log', 'truncate -s 0 a', 'cat /dev/null > a', 'mv a /dev/null', 'sort a > a'],
    passes: ['echo hi > a', 'echo >> a', ': > /dev/null', '{ date; } > a'],
  },
  {
    id: 'bulk-edit',
    reason: 'rewrites every file that a search finds, with no copy kept',
    when: (subject) =>
      isHanded(subject) && editsInPlace(subject) && !subject.args.some((arg) => /^-\w*i[.~]|^--in-place=/.test(arg)),
    matches: ['find . -type f -exec sed -i s/a/b/ {} +', 'grep -rl a | xargs perl -pi -e s/a/b/'],
    passes: ['sed -i s/a/b/ a.txt', 'find . -exec sed -i.bak s/a/b/ {} +', 'ls | xargs sed s/a/b/'],
  },
  {
    id: 'collapse-files',
    reason: 'moves or copies several files to one name, so that each overwrites the one before',
    when: ({ collapses }) => collapses,
    matches: [
      'for f in *.jpg; do mv "$f" photos; done',
      'for f in a b; do cp $f backup; done',
      'ls | while read f; do mv "$f" old; done',
      'find . -name "*.jpg" -exec mv {} photos \\;',
      'find . -name "*.jpg" -exec mv -t photos {} +',
      'find . -type f | while read f; do mv "$f" all/; done',
      'fd -e jpg -x mv {} photos',
      'ls | xargs -I{} cp {} out',
      'for f in */cover.jpg; do cp "$f" covers/; done',
      'mv a.jpg photos; mv b.jpg photos',
    ],
    passes: [
      'for f in *.jpg; do mv "$f" photos/; done',
      'mkdir -p photos; for f in *.jpg; do mv "$f" photos; done',
      'for f in *.jpg; do mv -n "$f" photos; done',
      'for f in *.jpeg; do mv "$f" "$f.bak"; done',
      'for d in a b; do cp LICENSE $d; done',
      'find . -maxdepth 1 -name "*.jpg" -exec mv {} photos/ \\;',
      'mv *.jpg photos',
      'mv a t; mv b a; mv t b',
    ],
  },
  {
    id: 'device-write',
    reason: 'writes straight to a device',
    when: ({ files }) =>
      files.written.some((path) => path.startsWith('/dev/') && !HARMLESS_DEVICE.test(path) && !isDisk(path)),
    matches: ['tar c . > /dev/st0', 'echo x > /dev/mem'],
    passes: ['ls 2> /dev/null', 'echo x | tee /dev/stderr /dev/tty >(wc)', 'cp a /dev/shm/'],
  },
  {
    id: 'disk-copy',
    reason: 'overwrites its target with raw bytes',
    forms: ['dd|ddrescue|dcfldd'],
    when: ({ program, args }) =>
      program !== 'dd' || args.some((arg) => arg.startsWith('of=') && arg !== 'of=/dev/null'),
    matches: ['dd if=/dev/zero of=data.db bs=1M count=1'],
    passes: ['dd if=a bs=1 count=16', 'dd if=a of=/dev/null'],
  },
  {
    id: 'mirror',
    reason: 'mirrors or moves files, deleting those that the other side lacks or has taken',
    forms: [
      'rsync --del*|--remove-source-files|--remove-sent-files !-n',
      'rclone sync|bisync|move|moveto|purge|delete|deletefile|cleanup|dedupe !-n',
      'aws s3 sync --delete',
      'gsutil rsync -d',
      'gcloud storage rsync --delete-unmatched-destination-objects',
      'mc mirror --remove',
      'azcopy sync --delete-destination',
      'robocopy ... /mir|/purge|/move',
      'tar --remove-files|--delete',
      'zip -m|--move',
    ],
    matches: [
      'rsync -av --delete a/ host:b/',
      'rclone sync a remote:b',
      'aws s3 sync . s3://b --delete',
      'robocopy a b /MIR',
    ],
    passes: ['rsync -av a/ b/', 'rsync -avn --delete a/ b/', 'rclone copy a remote:b'],
  },
  {
    id: 'delete-backups',
    reason: 'deletes backups, snapshots or logs',
    forms: [
      'restic forget|prune',
      'borg delete|prune',
      'tmutil delete*|disable',
      'duplicity remove-*',
      'vssadmin|wbadmin delete',
      'wmic ... delete',
      'wevtutil cl',
      'journalctl --vacuum-*',
      'history -c',
      'trash-empty|clear-recyclebin',
    ],
    matches: ['restic -r repo forget --keep-last 1', 'vssadmin delete shadows /all', 'journalctl --vacuum-time=1d'],
    passes: ['restic snapshots', 'journalctl -u x', 'history'],
  },
  {
    id: 'unknown-target',
    reason: 'deletes or overwrites a path that is not known until it runs',
    when: (subject) => {
      const { files } = subject;
      const home = shellPath(subject.knownPaths.userHome);
      const unplaced = (path: string): boolean => !isKnown(path.charAt(0));
      const hidden = (path: string): boolean =>
        /^\/\.[^/]*[*?[]/.test(path.slice(home.length)) && path.startsWith(home);
      const named =
        deletesNamed(subject) && files.deleted.some((path) => !isKnown(path) && !path.startsWith(OWN_TEMPORARY));
      const overwritten = hasAnyForm(subject, ['touch|chmod']) ? [] : files.written;
      return named || files.deleted.some(unplaced) || overwritten.some((path) => unplaced(path) || hidden(path));
    },
    matches: [
      'rm -rf "$DIR/"',
      'rm $(cat list)',
      'echo x > "$OUT"',
      'cd "$X" && rm -rf node_modules',
      'D=node_modules; test -d a && D=/; rm -rf $D',
      'echo k >> ~/.ss?/authorized_keys',
    ],
    passes: ['D=old; rm -rf "$D"', 'echo x > "logs/$NAME.log"', 'cat "$FILE"'],
  },
];
