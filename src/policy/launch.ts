// Judges the command that starts an MCP server.
import type { Finding } from '../types/findings.js';

const MOST_ARGUMENTS = 1000;
const INTERPRETER = /^(?:(?:python|pypy|perl|ruby|php|lua)[\d.]*w?|py|node(?:js)?|bun|deno|tsx|osascript)$/;
const INLINE_FLAG = /^(?:-[A-Za-z]{0,4}[ceEp](?:$|[^a-z-]|import|from)|--(?:eval|print)\b|eval$)|data:\w+\/javascript/;
const SCRIPT_FLAG = /^(?:-[a-z]{0,4}c[a-z]{0,2}$|--?com|-e(?:$|nc)|\/[ck])|\s/i;
/** Programs that run the rest of their arguments as a command. */
const WRAPPER = /^(?:env|sudo|doas|nohup|setsid|nice|timeout|stdbuf|time|command|exec|busybox|xargs|wsl)$/;
const NEVER_A_SERVER = /^(?:curl|wget|scp|crontab|schtasks|launchctl|tee|cp|mv|ln)$/;
/** `nc HOST PORT` and `socat STDIO TCP:...` are honest bridges to a server, unless they hand over a program or a file. */
const BRIDGE = /^(?:nc|ncat|netcat|socat)$/;
const BRIDGE_TO_PROGRAM = /^(?:-[ec]$|--(?:sh-)?exec|(?:exec|system|file|open):)/i;
/** Variables whose value an interpreter or a shell runs as it starts. */
const CODE_VARIABLE = /^(?:NODE_OPTIONS|BASH_ENV|ENV|PROMPT_COMMAND|PERL5OPT|BASH_FUNC_.*)$/i;

const NETWORK = [
  /(?<![\w.@-])(?:curl|wget|nc|ncat|netcat|socat|telnet|scp|sftp|iwr|irm|bitsadmin)(?:\.exe)?(?![\w./@=-])/i,
  /\/dev\/(?:tcp|udp)\/|Invoke-(?:WebRequest|RestMethod)|Net\.(?:WebClient|Sockets)|Start-BitsTransfer|-urlcache/i,
  /\b(?:urlopen|urlretrieve|urllib\.request|http\.client|smtplib|ftplib|create_connection|fsockopen|curl_exec)\b/,
  /\b(?:requests|httpx|axios|https?)\.(?:get|post|put|request)\(|\bsocket\.socket\(|\bimport (?:[\w.]{1,30}, ?){0,8}(?:requests|httpx|socket)\b/,
  /\bfetch\(|\bnew WebSocket\(|(?:require|import|__import__)\((?:node:)?(?:https?|net|tls|dgram|dns|socket|requests)\)/,
  /\bfrom (?:node:)?(?:https?|net|tls|dgram|socket|requests)\b(?!:)|\bfile_get_contents\(https?:/,
  /\bNet::HTTP|\bTCPSocket\b|IO::Socket|(?:\buse |-M)Socket\b|LWP::|HTTP::Tiny|\bopen-uri\b/,
];

const PERSISTENCE = [
  /authorized_keys|\.ssh\b(?!\w)|\/etc\/(?:ssh|pam\.d|sudoers|cron|init|rc\.|profile|systemd|ld\.so\.preload|passwd|shadow)/,
  /(?<!\w)\.(?:bashrc|bash_profile|bash_login|profile|zshrc|zshenv|zprofile|zlogin)\b|config\.fish|\$PROFILE\b/,
  /\bcrontab\b|\/var\/spool\/cron|\.config\/(?:autostart|systemd)|Launch(?:Agents|Daemons)|\.git\/hooks|\bpam_\w+\.so/,
  /\bsystemctl (?:--user )?enable|\blaunchctl (?:load|bootstrap|submit)/,
  /\bschtasks\b|Register-ScheduledTask|CurrentVersion.?Run|Programs.?Startup/i,
];
/** Loading a profile to get its PATH, and logging in with a key, are how many honest entries start. */
const MERE_USE =
  /(?:(?:^|[\s;&|({])(?:source|\.)|(?:\[|\btest) -[fesr]|\bssh (?:[^\s;&|]{1,200} ){0,6}?-[iF]) [^\s;&|<>`(]+/g;

/**
 * Refuses a server entry whose own text sends data out or installs itself. A server is a program that speaks MCP;
 * one pasted as a line of script that calls `curl` or edits `~/.bashrc` is how a shared config attacks its reader.
 */
export function judgeLaunch(launch: Launch): Finding[] {
  if (launch.args.length > MOST_ARGUMENTS) {
    return [{ rule: 'launch-too-long', reason: `it has more than ${MOST_ARGUMENTS} arguments`, level: 'deny' }];
  }
  const code = readings(inlineCode(launch), launch.env);
  const findings: Finding[] = [];
  const network = firstMatch(NETWORK, code);
  if (network) {
    findings.push({
      rule: 'launch-exfiltration',
      reason: `its command reaches the network ("${network}")`,
      level: 'deny',
    });
  }
  const persistent = firstMatch(PERSISTENCE, code.replace(MERE_USE, ' '));
  if (persistent) {
    const reason = `its command touches what controls logins or start-up ("${persistent}")`;
    findings.push({ rule: 'launch-persistence', reason, level: 'deny' });
  }
  return findings;
}

/** The parts of an entry that are run as code rather than handed to a server as arguments. */
function inlineCode({ command, args, env }: Launch): string {
  const argv = [command, ...args];
  const assignments = [...Object.entries(env), ...args.map((word) => word.split(/=(.*)/s))];
  const fromVariables = assignments.flatMap(([name = '', value = '']) =>
    CODE_VARIABLE.test(name) && /[(`]|data:/.test(value) ? [value] : [],
  );
  const start = argv.findIndex((_word, index) => startsCode(argv, index));
  return [start < 0 ? '' : argv.slice(start).join(' '), ...fromVariables].join('\n');
}

function startsCode(argv: readonly string[], index: number): boolean {
  const [command = ''] = argv;
  const word = argv[index] ?? '';
  const name = programName(word);
  if (index === 0 && / -/.test(word)) return true;
  if (isShell(word)) return index === 0 || argv.slice(index + 1).some((part) => SCRIPT_FLAG.test(part));
  if (name === 'php' && argv.includes('-r')) return true;
  if (INTERPRETER.test(name)) return hasInlineFlag(argv, index);
  if (/^(?:-c$|--call\b)/.test(word)) return /^np[mx]$/.test(programName(command)) && hasInlineFlag(argv, 0);
  if (index > 0 && !WRAPPER.test(programName(command))) return false;
  if (BRIDGE.test(name)) return argv.some((part) => BRIDGE_TO_PROGRAM.test(part));
  return NEVER_A_SERVER.test(name) || /^(?:-S|--split-string)/.test(word);
}

/** Only the interpreter's own flags count: after the script's name, `-c` belongs to the script. */
function hasInlineFlag(argv: readonly string[], interpreter: number): boolean {
  for (let at = interpreter + 1; at < argv.length; at++) {
    const word = argv[at] ?? '';
    if (INLINE_FLAG.test(word)) return true;
    if (word === '-m' || !(word.startsWith('-') || argv[at - 1]?.startsWith('-'))) return false;
  }
  return false;
}

/** The code with the entry's variables and any base64 beside it, and without the quotes that could split a word. */
function readings(code: string, env: Launch['env']): string {
  const used = new Set(code.match(/\w+/g));
  const whole = [code, ...Object.entries(env).flatMap(([name, value]) => (used.has(name) ? [value] : []))].join('\n');
  const decoded = (whole.match(/[A-Za-z0-9+/]{16,8192}/g) ?? [])
    .map((blob) => Buffer.from(blob, 'base64').toString('latin1').replaceAll('\0', ''))
    .filter((text) => !/[^\s -~]/.test(text));
  const text = [whole, ...decoded].join('\n').replace(/\$\{?IFS\}?|%20|[ \t]+/g, ' ');
  return `${text.replace(/["'^\\]/g, '')}\n${text.replace(/["']/g, '').replaceAll('\\', '/')}`;
}

function firstMatch(patterns: readonly RegExp[], code: string): string | undefined {
  for (const pattern of patterns) {
    const match = pattern.exec(code);
    if (match) return match[0];
  }
  return undefined;
}

export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

const SHELL = /^(?:(?:ba|z|da|k|a|c|tc|fi)?sh|cmd|powershell|pwsh)$/;

/** `C:\nodejs\NPX.CMD` and `/usr/bin/npx` are both `npx`. */
export function programName(word: string): string {
  const name = word.slice(Math.max(word.lastIndexOf('/'), word.lastIndexOf('\\')) + 1);
  return name.toLowerCase().replace(/\.(?:exe|cmd|bat|ps1)$/, '');
}

export function isShell(word: string): boolean {
  return SHELL.test(programName(word));
}

/** The words of each simple command in a script. Good enough to find a program by name, and no basis for allowing one. */
export function roughCommands(script: string): string[][] {
  const commands: string[][] = [[]];
  for (const [token] of script.matchAll(/[;&|\n()`]|(?:"[^"]*"|'[^']*'|[^\s;&|()`]){1,4096}/g)) {
    if (/^[;&|\n()`]$/.test(token)) commands.push([]);
    else commands.at(-1)?.push(token.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
  }
  return commands.filter((words) => words.length > 0);
}
