import { lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SHARED_INSIDE } from './launcher-script.js';
import { accessAt, covers, type Rule, realPath, type View } from './view.js';

export interface BubblewrapPlan {
  readonly view: View;
  /** The folder that stands in for /tmp. */
  readonly temporary: string;
  readonly sharesNetwork: boolean;
  /** The proxy's socket. */
  readonly proxySocket?: string;
}

/** The sandbox has a loopback of its own, so any port is free. */
export const RELAY_PORT = 3128;
const SOCKET_INSIDE = '/run/postern-proxy';

/**
 * Listens on the sandbox's loopback, leaves a process behind that passes each connection on to the proxy's socket, and
 * becomes the program. In Perl without modules, which starts in 2 ms where a second Node would take 40.
 */
const RELAY = `
($AF_UNIX, $AF_INET, $STREAM) = (1, 2, 1);
socket(IN, $AF_INET, $STREAM, 0) and bind(IN, pack 'S n C4 x8', $AF_INET, ${RELAY_PORT}, 127, 0, 0, 1) and listen(IN, 128)
  or die "cannot listen for the proxy: $!\\n";
if (my $first = fork) { waitpid $first, 0; exec @ARGV; die "$!\\n" }
exit if fork;
open STDIN, '</dev/null'; open STDOUT, '>/dev/null'; open STDERR, '>/dev/null'; $SIG{CHLD} = 'IGNORE';
while (1) {
  accept(my $near, IN) or next;
  next if fork // 1;
  socket(my $far, $AF_UNIX, $STREAM, 0);
  connect($far, pack 'S Z108', $AF_UNIX, '${SOCKET_INSIDE}') or exit;
  my ($from, $to) = (fork // exit) ? ($near, $far) : ($far, $near);
  select $to; $| = 1;
  while (sysread $from, my $bytes, 65536) { print $bytes or last }
  shutdown $to, 1;
  exit;
}`;

/** The arguments of `bwrap` for one program, up to that program. */
export function bubblewrapArguments(plan: BubblewrapPlan): string[] {
  const { view, proxySocket } = plan;
  const mounts = [...view.rules, ...socketRules(view.rules)].flatMap(mount);
  if (!proxySocket) return walls(plan, mounts);
  return [...walls(plan, [...mounts, '--ro-bind', proxySocket, SOCKET_INSIDE]), 'perl', '-e', RELAY, '--'];
}

/**
 * The same for a conversation's launcher. A folder that only keeps a cover in place is mounted on and then buried under
 * its writable parent. It still cannot be renamed, and moving a file into it crosses no mount, which would fail.
 */
export function residentArguments(plan: BubblewrapPlan & { readonly shared: string }): string[] {
  const { rules } = plan.view;
  const outerOf = (rule: Rule): Rule | undefined =>
    rules.findLast((each) => each !== rule && covers(each.path, rule.path));
  const pins = rules.filter((rule) => rule.access === 'write' && rule.isFolder && outerOf(rule)?.access === 'write');
  const rootOf = (rule: Rule | undefined): Rule | undefined =>
    rule && pins.includes(rule) ? rootOf(outerOf(rule)) : rule;
  const roots = pins.map(rootOf);
  const mounts = rules.flatMap((rule) => {
    if (pins.includes(rule)) return [];
    const buried = pins.filter((_pin, index) => roots[index] === rule).reverse();
    if (buried.length === 0) return mount(rule);
    return [...mount(rule), ...buried.flatMap(({ path }) => ['--tmpfs', path]), ...mount(rule)];
  });
  const config = ['--bind', join(plan.shared, 'config'), join(SHARED_INSIDE, 'config')];
  return ['--as-pid-1', ...walls(plan, [...mounts, '--ro-bind', plan.shared, SHARED_INSIDE, ...config])];
}

function walls({ view, temporary, sharesNetwork }: BubblewrapPlan, mounts: readonly string[]): string[] {
  const empty = view.rules.filter(({ access, isFolder }) => access === 'hidden' && isFolder).map(({ path }) => path);
  const shields = shieldsInTemporary(view);
  return [
    ...['--unshare-all', '--cap-drop', 'ALL', '--die-with-parent', '--new-session'],
    ...(sharesNetwork ? ['--share-net'] : []),
    ...['--dev', '/dev', '--proc', '/proc', '--tmpfs', '/run', '--bind', temporary, '/tmp'],
    ...shields.flatMap((path) => ['--tmpfs', path]),
    ...mounts,
    ...view.links.flatMap(({ path, target }) => ['--symlink', target, path]),
    ...[...shields, ...empty, '/run', '/'].flatMap((path) => ['--remount-ro', path]),
    ...['--chdir', '/', '--'],
  ];
}

export function adviseOnBubblewrap(words: string): string | undefined {
  if (/execvp perl/.test(words)) return 'A list of hosts needs perl: install it, or set network to true or false.';
  if (!/namespace|uid map|loopback|Operation not permitted/i.test(words)) return undefined;
  return 'This system does not let bwrap make user namespaces. On Ubuntu, give it an AppArmor profile that allows userns.';
}

function mount({ path, access, isFolder }: Rule): string[] {
  if (access === 'hidden') return isFolder ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path];
  return [access === 'write' ? '--bind' : '--ro-bind', path, path];
}

/** The way to something under the real /tmp must not lie in the private one, where it could be swapped for a link. */
function shieldsInTemporary({ rules, links }: View): string[] {
  const tops = [...rules, ...links].flatMap(({ path }) => (covers('/tmp', path) ? path.split('/').slice(2, 3) : []));
  const shields = [...new Set(tops)].map((name) => join('/tmp', name));
  return shields.filter((path) => !rules.some((rule) => covers(rule.path, path)));
}

/** A read-only mount does not stop a connection, so each socket that would be in view is covered. */
export function socketRules(rules: readonly Rule[]): Rule[] {
  const bound = readFileSync('/proc/net/unix', 'utf8').match(/(?<= )\/.*/g) ?? [];
  return [...new Set(bound.flatMap((path) => realPath(path) ?? []))]
    .filter((path) => accessAt(path, rules) !== 'hidden' && !rules.some((rule) => rule.path === path))
    .filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isSocket())
    .map((path) => ({ path, access: 'hidden', isFolder: false }));
}
