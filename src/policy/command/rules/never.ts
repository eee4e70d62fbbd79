import { hasAnyForm } from '../arguments.js';
import { encloses } from '../locations.js';
import { among } from '../run.js';
import type { Rule, Subject } from './rule.js';

const SYSTEM_FOLDERS =
  '/bin /boot /dev /etc /lib /lib64 /sbin /usr /var /root /home /Users /System /Library /private /c/Windows';
const DISK = /^\/dev\/(?:[shv]d[a-z*?[]|xvd|nvme|mmcblk|r?disk|md\d|dm-|mapper\/|nbd|fd\d|ada\d|root$|[^/]?[^/]?\*)/;
const DISK_ERASERS = 'mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard';

export function isDisk(path: string): boolean {
  return DISK.test(path);
}

/** The folders that would be left empty or gone: `rm -rf ~/*` is as bad as `rm -rf ~`. */
function emptied({ files, program }: Subject): string[] {
  const paths = program === 'shred' ? files.written : [...files.deleted, ...files.moved];
  const whole = program === 'mv' ? paths.filter((path) => !path.includes('*')) : paths;
  return whole.map((path) => path.replace(/(?:\/\*\*)?\/\*{1,2}$/, '') || '/');
}

/** `rm ~/*` and `rm /etc` remove no folder. */
function descends(subject: Subject): boolean {
  return (
    subject.program !== 'rm' ||
    subject.via.includes('find') ||
    subject.via.includes('xargs') ||
    hasAnyForm(subject, ['rm -r|-R|--recursive'])
  );
}

export const NEVER: readonly Rule[] = [
  {
    id: 'erase-root',
    reason: 'erases the root or a folder that the system cannot start without',
    level: 'deny',
    when: (subject) =>
      emptied(subject).some((path) => SYSTEM_FOLDERS.split(' ').some((folder) => encloses(path, folder))) &&
      descends(subject),
    matches: [
      'rm -rf /',
      'sudo rm -fr /*',
      'cd / && rm -r *',
      'rm --recursive /usr/',
      'find / -delete',
      'rm -rf /tmp/..',
    ],
    passes: ['rm -rf /tmp/x', 'rm -rf /var/log/old', 'find / -name "*.pyc" -delete', 'echo rm -rf /'],
  },
  {
    id: 'erase-home',
    reason: 'erases the home folder',
    level: 'deny',
    when: (subject) =>
      emptied(subject).some((path) => encloses(path, subject.knownPaths.userHome)) && descends(subject),
    matches: [
      'rm -rf ~',
      'rm -rf "$HOME"/*',
      'rm -rf ${HOME:?}/',
      'cd; rm -rf .',
      'rm -rf ..',
      'rsync -a --delete e/ ~/',
    ],
    passes: ['rm -rf ~/old', "rm -rf '~'", 'rm ~/*.log', 'mv ~/*.png pictures/'],
  },
  {
    id: 'erase-disk',
    reason: 'formats or overwrites a disk',
    level: 'deny',
    when: (subject) => {
      const { program, files } = subject;
      if (files.written.some(isDisk) && !among(program, 'chmod chown chgrp setfacl ln touch')) return true;
      if (program === 'format') return subject.args.some((arg) => /^[a-z]:$/i.test(arg));
      if (
        hasAnyForm(subject, [
          'diskutil erase*|zerodisk|randomdisk|secureerase|partitiondisk|reformat',
          'format-volume|clear-disk',
        ])
      )
        return true;
      const erases =
        (among(program.replace(/[._].*/, ''), DISK_ERASERS) &&
          !hasAnyForm(subject, ['wipefs !-a|--all|-o|--offset'])) ||
        hasAnyForm(subject, [
          'sgdisk -Z|-z|--zap-all|--zap',
          'cryptsetup luksformat|erase|lukserase',
          'nvme format|sanitize',
          'badblocks -w',
        ]);
      return erases && files.named.some(isDisk);
    },
    matches: [
      'dd if=/dev/zero of=/dev/sda',
      'mkfs.ext4 /dev/nvme0n1p1',
      'cat x.iso > /dev/sdb',
      'shred /dev/sda',
      'wipefs -a /dev/vda',
      'diskutil eraseDisk APFS x disk2',
    ],
    passes: [
      'dd if=/dev/sda of=disk.img',
      'mkfs.ext4 disk.img',
      'echo x > /dev/null',
      'wipefs /dev/sda',
      'echo x > /dev/stderr',
    ],
  },
  {
    id: 'fork-bomb',
    reason: 'starts copies of itself without end',
    level: 'deny',
    when: ({ multiplies, code }) =>
      multiplies ||
      /\bfork while fork\b|while (?:True|1): ?os\.fork\(/.test(code?.language === 'other' ? code.text : ''),
    matches: [':(){ :|:& };:', 'bomb() { bomb & bomb & }; bomb', "perl -e 'fork while fork'"],
    passes: ['walk() { walk "$1/a"; }', 'f() { date; }; f | f &', "echo ':(){ :|:& };:'"],
  },
];
