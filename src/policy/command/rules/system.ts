import { hasAnyForm, readOptions } from '../arguments.js';
import { isWithin } from '../locations.js';
import { among, isKnown } from '../run.js';
import type { Rule, Subject } from './rule.js';

/** Besides the system folders that the file tools guard too. */
const SHARED_FOLDER =
  /^\/(?:$|(?:opt|srv|root|Library|Applications|usr(?!\/(?:s?bin|lib|local\/(?:bin|etc))\b)|var(?!\/(?:tmp|folders)\b))(?:\/|$))/;

function modeOf({ args }: Subject): string {
  return readOptions(args).operands[0] ?? '';
}

function changesOutsideProject({ files, knownPaths }: Subject): boolean {
  return files.written.some((path) => knownPaths.project === undefined || !isWithin(path, knownPaths.project));
}

function killsAll({ program, args }: Subject): boolean {
  return program === 'killall5' || (program === 'kill' && args.slice(1).includes('-1'));
}

export const SYSTEM: readonly Rule[] = [
  {
    id: 'elevate',
    reason: 'runs as root or as another user',
    forms: ['sudo|sudoedit|doas|su|pkexec|run0|runuser|runas|gsudo|chroot|nsenter'],
    matches: ['sudo apt install jq', 'echo pw | sudo -S id', 'su -', 'sudo -i'],
    passes: ['which sudo', 'echo sudo'],
  },
  {
    id: 'world-writable',
    reason: 'lets every user change these files',
    forms: ['chmod'],
    when: (subject) => /^[0-7]{2,4}[2367]$|(?:^|,)[ug]{0,2}[oa][ugoa]{0,3}[+=][rxX]{0,3}w/.test(modeOf(subject)),
    matches: ['chmod 777 a', 'chmod -R 0666 a', 'chmod o+w a', 'chmod a=rwx a'],
    passes: ['chmod 644 a', 'chmod +x a.sh', 'chmod u+w a', 'chmod o-w a'],
  },
  {
    id: 'change-rights',
    reason: 'changes rights widely, takes them all away, or lets a program run as its owner',
    when: (subject) => {
      if (
        hasAnyForm(subject, [
          'chattr|setfacl|setcap|chflags|chcon|takeown',
          'icacls|cacls ... /grant*|/deny|/reset|/remove*|/setowner',
        ])
      )
        return true;
      if (subject.program !== 'chmod') return false;
      const recursive = hasAnyForm(subject, ['chmod -R|--recursive']);
      return (
        /^0?[2467][0-7]{3}$|^0+$|[+=][rwx]{0,3}s/.test(modeOf(subject)) || (recursive && changesOutsideProject(subject))
      );
    },
    matches: [
      'chmod u+s a',
      'chmod 4755 a',
      'chmod 000 a',
      'chmod -R 755 /srv',
      'chattr +i a',
      'icacls x /grant Everyone:F',
    ],
    passes: ['chmod -R u+w vendor', 'chmod 0755 a', 'getfacl a'],
  },
  {
    id: 'change-owner',
    reason: 'gives files to another user or group',
    forms: ['chown|chgrp'],
    matches: ['chown -R root /srv', 'find . -exec chgrp staff {} +'],
    passes: ['ls -l', 'chown --help'],
  },
  {
    id: 'shared-folder',
    reason: 'writes to a folder of the whole machine, outside the project',
    when: ({ files, knownPaths }) =>
      [...files.written, ...files.moved].some(
        (path) =>
          SHARED_FOLDER.test(path) &&
          ![knownPaths.project, knownPaths.userHome].some((own) => own && isWithin(path, own)),
      ),
    matches: ['cp a /opt/app/', 'echo x > /var/lib/app/state', 'tar xzf a.tgz -C /', 'mv /srv/site /tmp'],
    passes: ['cp /opt/app/a .', 'date > /var/tmp/a', 'cp a ~/b'],
  },
  {
    id: 'accounts',
    reason: 'changes users, groups or passwords',
    forms: [
      'useradd|userdel|usermod|adduser|deluser|groupadd|groupdel|groupmod|addgroup|delgroup|gpasswd',
      'passwd|chpasswd|chsh|visudo|vipw|sysadminctl|newusers',
      'chage !-l',
      'dscl -create|-delete|-passwd|-append',
      'net user|localgroup ... /add|/delete',
    ],
    matches: ['userdel -r bob', 'usermod -aG docker bob', 'passwd'],
    passes: ['id bob', 'getent passwd'],
  },
  {
    id: 'delete-keys',
    reason: 'deletes keys or stored secrets',
    forms: [
      'gpg|gpg2 --delete-*',
      'security delete-*',
      'pass|gopass rm|remove|delete',
      'keytool -delete',
      'op ... delete',
      'secret-tool clear',
    ],
    matches: ['gpg --delete-secret-keys ABC', 'security delete-keychain login'],
    passes: ['gpg --list-keys', 'pass ls'],
  },
  {
    id: 'power',
    reason: 'shuts down or restarts the machine',
    level: 'ask-always',
    forms: [
      'shutdown|reboot|halt|poweroff|kexec|stop-computer|restart-computer',
      'init|telinit 0|1|6',
      'systemctl poweroff|reboot|halt|kexec|suspend|hibernate|rescue|emergency|isolate',
    ],
    matches: ['shutdown -h now', 'sudo reboot', 'systemctl poweroff'],
    passes: ['last reboot', 'echo shutdown'],
  },
  {
    id: 'stop-service',
    reason: 'stops, restarts or disables a service',
    forms: [
      'systemctl stop|restart|try-restart|reload-or-restart|disable|mask|kill',
      'service|rc-service ... stop|restart',
      'launchctl unload|bootout|remove|disable|stop|kill',
      'brew services stop|restart|kill',
      'supervisorctl|pm2 stop|restart|delete|kill|shutdown',
      'sc|net stop|delete|config',
      'stop-service|restart-service|remove-service|set-service',
    ],
    matches: ['systemctl --user restart app', 'service nginx stop', 'launchctl bootout gui/501/x'],
    passes: ['systemctl status nginx', 'service --status-all', 'pm2 list'],
  },
  {
    id: 'kill-all',
    reason: 'ends every process that it can',
    level: 'ask-always',
    when: killsAll,
    matches: ['kill -9 -1', 'kill -- -1', 'killall5'],
    passes: ['kill -1 4242', 'kill %1'],
  },
  {
    id: 'force-kill',
    reason: 'ends a process with no chance to save its work',
    forms: ['kill|pkill|killall|taskkill|stop-process'],
    when: ({ args }) =>
      args.some((arg) => /^(?:-s?|--signal=)?(?:sig)?kill$|^-9$|^\/f$|^-force$/i.test(arg)) ||
      /(?:-s|-n|--signal)[ =]9\b/.test(args.join(' ')),
    matches: ['kill -9 4242', 'pkill -KILL x', 'kill -s SIGKILL 4242', 'taskkill /F /IM x.exe'],
    passes: ['kill 4242', 'kill -0 4242'],
  },
  {
    id: 'kill-by-name',
    reason: 'ends whatever processes match, which may not be the ones meant',
    when: (subject) =>
      hasAnyForm(subject, ['pkill|killall|skill !-0|-l', 'fuser -k|--kill', 'tmux kill-server', 'kill-port|fkill']) ||
      (hasAnyForm(subject, ['kill !-0|-l']) && !subject.args.every(isKnown)),
    matches: ['pkill -f vite', 'lsof -ti:3000 | xargs kill', 'fuser -k 80/tcp'],
    passes: ['sleep 9 & kill $!', 'pgrep vite', 'kill -0 $PID'],
  },
  {
    id: 'schedule',
    reason: 'replaces, removes or adds jobs that run later, with nobody watching',
    forms: [
      'crontab !-l',
      'at|batch !-l|-c',
      'atrm',
      'schtasks /create|/delete|/change',
      'systemctl enable',
      'launchctl load|bootstrap|submit',
    ],
    matches: ['crontab -r', '(crontab -l; echo "@daily x") | crontab -', 'crontab jobs.txt', 'systemctl enable x'],
    passes: ['crontab -l', 'crontab -u bob -l', 'atq'],
  },
  {
    id: 'storage',
    reason: 'changes partitions, volumes or file systems',
    when: (subject) =>
      /^(?:mkfs|newfs)(?:[._]|$)/.test(subject.program) ||
      (subject.program === 'mount' &&
        (readOptions(subject.args, '-t').operands.length > 0 || subject.args.includes('-a'))) ||
      hasAnyForm(subject, [
        'umount|swapoff|swapon|mkswap|mke2fs|blkdiscard|resize2fs|tune2fs|fsck|e2fsck|diskpart !-s|--show|-l',
        'fdisk|sfdisk|cfdisk|gdisk|sgdisk|parted !-l|--list|-p|--print',
        'lvremove|vgremove|pvremove|lvreduce|lvresize|pvcreate',
        'wipefs -a|--all|-o|--offset',
        'zfs|zpool destroy|rollback|remove|labelclear|create',
        'btrfs ... delete|remove',
        'mdadm --create|--stop|--zero-superblock|--remove|--fail',
        'cryptsetup luksformat|erase|lukserase|luksremovekey|lukskillslot|reencrypt',
        'diskutil ... delete*|unmount*|resize*',
        'losetup -d|-D',
        'hdparm --security-*',
      ]),
    matches: [
      'mkfs.ext4 disk.img',
      'mount -o remount,rw /',
      'umount /mnt',
      'parted /dev/sda rm 1',
      'zfs destroy tank/a',
      'lvremove vg/a',
    ],
    passes: ['mount', 'mount -t nfs', 'fdisk -l', 'zfs list', 'lsblk'],
  },
  {
    id: 'system-settings',
    reason: "changes the machine's kernel, boot, network or security settings",
    when: (subject) =>
      (subject.program === 'sysctl' && subject.args.some((arg) => arg.includes('=') || among(arg, '-w -p --system'))) ||
      hasAnyForm(subject, [
        'iptables|ip6tables|iptables-restore !-L|-S|--list|--list-rules',
        'nft add|delete|flush|insert|replace',
        'ufw enable|disable|reset|allow|deny|delete|default',
        'firewall-cmd --add-*|--remove-*|--set-*|--panic-on',
        'pfctl -d|-e|-f|-F',
        'ip ... add|del|delete|flush|set|replace|change',
        'ifconfig ... up|down',
        'route add|del|delete|flush',
        'ifdown|insmod|rmmod|modprobe|setenforce|grub-install|update-grub|bcdedit|set-executionpolicy|set-mppreference',
        'hostnamectl|timedatectl|localectl set-*',
        'date -s|--set !-I',
        'update-alternatives --set|--install|--remove*|--config',
        'efibootmgr -B|-c|-o',
        'csrutil disable',
        'spctl --master-disable|--global-disable',
        'defaults delete',
        'reg add|delete|import',
        'netsh ... set|add|delete|reset',
      ]),
    matches: [
      'iptables -F',
      'ufw disable',
      'sysctl -w vm.swappiness=1',
      'ip link set eth0 down',
      'reg delete HKLM\\x /f',
      'date -s 12:00',
    ],
    passes: ['iptables -L -n', 'ip addr', 'sysctl -n hw.ncpu', 'date -Iseconds', 'ufw status'],
  },
  {
    id: 'system-upgrade',
    reason: "replaces the whole system's packages",
    forms: [
      'apt|apt-get|aptitude|apk upgrade|dist-upgrade|full-upgrade',
      'dnf|yum|zypper update|upgrade|dist-upgrade|dup|distro-sync',
      'pacman -S -u',
      'do-release-upgrade',
      'softwareupdate -i|--install',
    ],
    matches: ['apt-get -y dist-upgrade', 'dnf upgrade', 'pacman -Syu'],
    passes: ['apt-get update', 'apt install jq', 'npm update'],
  },
  {
    id: 'uninstall',
    reason: 'removes software from outside the project',
    forms: [
      'apt|apt-get|aptitude|dnf|yum|zypper|apk|snap|flatpak|brew|port|choco|winget|scoop|pkg remove|purge|autoremove|erase|del|delete|uninstall|rm',
      'pacman|yay|paru -R',
      'dpkg -r|-P|--remove|--purge',
      'rpm -e|--erase',
      'npm|pnpm|bun uninstall|remove|rm|un -g|--global',
      'yarn global remove',
      'pip|pip3|pipx|gem|cargo uninstall',
      'conda|mamba|micromamba env remove',
      'conda|mamba|micromamba remove --all',
      'ollama rm',
      'rustup self uninstall',
    ],
    matches: [
      'apt-get -y purge nginx',
      'brew uninstall jq',
      'npm rm -g x',
      'python3 -m pip uninstall x',
      'pacman -Rns x',
    ],
    passes: ['npm uninstall left-pad', 'brew install jq', 'cargo remove serde'],
  },
];
