import type { Rule, View } from './view.js';

export interface SeatbeltPlan {
  readonly view: View;
  readonly temporary: string;
  readonly sharesNetwork: boolean;
  /** The proxy's port on loopback. */
  readonly proxyPort?: number;
  /** For commands: they may listen on loopback, and call these ports there and this socket of postern's. */
  readonly serving?: { readonly ports: readonly number[]; readonly socket: string };
}

export const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

const quoted = (list: string): string =>
  list
    .trim()
    .split(/\s+/)
    .map((word) => `"${word}"`)
    .join(' ');

/** A list, since others give away the arguments and variables of every process. */
const SYSCTLS = quoted(`
  kern.argmax kern.boottime kern.hostname kern.maxfiles kern.maxfilesperproc kern.maxproc kern.ngroups kern.osproductversion
  kern.osrelease kern.ostype kern.osvariant_status kern.osversion kern.secure_kernel kern.usrstack64 kern.version
  kern.ipc.somaxconn sysctl.proc_cputype sysctl.proc_translated vm.loadavg`);

/** `deny default` leaves out `process-info`, and two `fcntl` commands that change a file through a read-only descriptor. */
const BASE = `(version 1)
(deny default)
(deny process-info*)
(deny system-fcntl (fcntl-command 80 110))
(allow process-exec process-fork file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name ${SYSCTLS}) (sysctl-name-prefix "hw." "machdep.cpu."))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/tty") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))`;

/** For Go, the system's curl and uv. The keychains' files stay hidden. */
const CERTIFICATE_CHECKS = `(allow mach-lookup (global-name ${quoted(`
  com.apple.trustd.agent com.apple.TrustEvaluationAgent com.apple.SecurityServer com.apple.SystemConfiguration.configd`)}))`;

/** Xcode's shims of git, python3 and make read a cache in the user's temporary folder, where `mktemp` writes too. */
const DEVELOPMENT = String.raw`(allow mach-lookup (global-name "com.apple.bsd.dirhelper" "com.apple.FSEvents"))
(allow file-read* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/tmp\.[A-Za-z0-9]+(/|$)"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote unix-socket (path-literal (param "SOCKET"))))`;

const OWN_SOCKETS = `(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket (subpath (param "TEMPORARY"))))
(allow network-outbound (remote unix-socket (subpath (param "TEMPORARY"))))`;

/** Internet sockets alone, so that no Unix socket but the resolver's can be reached. */
const NETWORK = `(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd"))`;

/** The arguments of `sandbox-exec`, up to the program. Paths go in as parameters, so none is read as profile text. */
export function seatbeltArguments({ view, temporary, sharesNetwork, proxyPort, serving }: SeatbeltPlan): string[] {
  const rules: Rule[] = [...view.rules, { path: temporary, access: 'write', isFolder: true }];
  const profile = [
    BASE,
    OWN_SOCKETS,
    ...(serving ? [DEVELOPMENT] : []),
    ...(serving?.ports ?? []).map((port) => `(allow network-outbound (remote ip "localhost:${port}"))`),
    ...rules.flatMap(({ access }, index) => statements(access, `(param "PATH${index}")`)),
    ...(sharesNetwork ? [NETWORK, CERTIFICATE_CHECKS] : []),
    ...(proxyPort ? [`(allow network-outbound (remote ip "localhost:${proxyPort}"))`, CERTIFICATE_CHECKS] : []),
  ];
  const parameters = [
    ...rules.map(({ path }, index) => `PATH${index}=${path}`),
    `TEMPORARY=${temporary}`,
    ...(serving ? [`SOCKET=${serving.socket}`] : []),
  ];
  return ['-p', profile.join('\n'), ...parameters.flatMap((each) => ['-D', each]), '--'];
}

/** In a profile, as in a view, the last rule that matches decides. */
function statements(access: Rule['access'], path: string): string[] {
  if (access === 'hidden') return [`(deny file-read-data file-read-xattr file-write* (subpath ${path}))`];
  const readable = `(allow file-read-data file-read-xattr file-map-executable (subpath ${path}))`;
  if (access === 'read') return [readable, `(deny file-write* (subpath ${path}))`];
  return [readable, `(allow file-write* (subpath ${path}))`, `(deny file-write-unlink (literal ${path}))`];
}
