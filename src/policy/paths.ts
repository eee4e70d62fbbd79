// Judges a read or write of a file by its path, and lists the guarded paths.
import { normalize } from 'node:path';
import { expandTilde } from '../lib/home.js';
import { isInside } from '../lib/paths.js';
import type { Finding, KnownPaths } from '../types/findings.js';
import { configFilesOf } from '../types/known-paths.js';
import type { Action } from '../types/tools.js';

export { isInside };

export type PathAction = Extract<Action, { kind: 'read' | 'write' }>;
export type PathOptions = { protectRuleFiles: boolean };
type Access = PathAction['kind'];

/**
 * Why a file tool may not simply go ahead. Both names count: a harmless link can lead to a guarded file, and a guarded
 * name (`~/.bashrc`) can be a link into a harmless folder.
 */
export function judgePath(action: PathAction, knownPaths: KnownPaths, options: PathOptions): Finding[] {
  const given = normalize(expandTilde(action.given, knownPaths.userHome));
  const findings = [action.path, given].flatMap((path) => guardsOn(action.kind, path, knownPaths, options));
  if (
    action.kind === 'write' &&
    action.inSandbox !== 'write' &&
    !(knownPaths.project && isInside(knownPaths.project, action.path))
  ) {
    const reason = knownPaths.project
      ? `${action.path} is outside the project, ${knownPaths.project}`
      : `${action.path} is in no project: the home folder and the root do not count as one`;
    findings.push({ rule: 'outside-project', reason, level: 'ask' });
  }
  findings.push(...pastSandbox(action, options));
  return findings.filter((finding, index) => findings.findIndex(({ rule }) => rule === finding.rule) === index);
}

/** A yes takes a file tool past the sandbox, for that one path. */
function pastSandbox({ kind, path, inSandbox }: PathAction, { protectRuleFiles }: PathOptions): Finding[] {
  const finding = (reason: string, allowedBy: string): Finding[] => [
    { rule: 'sandbox-file', reason: `${path} ${reason}`, level: 'ask', allowedBy },
  ];
  if (inSandbox === 'hidden' || (inSandbox === 'read' && kind === 'write'))
    return finding('is outside the sandbox', `list its folder under terminal.sandbox.${kind}`);
  if (inSandbox !== 'protected' || kind === 'read') return [];
  if (!protectRuleFiles && RULE_FILES.test(comparable(path))) return [];
  return finding('is protected by the sandbox', 'set terminal.backend to local');
}

/** What guards one path by its name alone, inside the project or not. */
export function guardsOn(
  access: Access,
  path: string,
  knownPaths: KnownPaths,
  options: PathOptions = { protectRuleFiles: true },
): Finding[] {
  const name = comparable(path);
  const own = ownFileGuard(access, path, name, knownPaths);
  if (own?.level === 'deny') return [own];
  const findings = own ? [own] : [];
  if (access === 'write' && options.protectRuleFiles && RULE_FILES.test(name)) {
    findings.push({ rule: 'rule-file', reason: `${path} gives agents standing instructions`, level: 'ask-always' });
  }
  const project = knownPaths.project && comparable(knownPaths.project);
  for (const { rule, reason, guards, pattern } of GUARDED_PATHS) {
    if ((guards === 'write' && access === 'read') || !pattern.test(name)) continue;
    if (guards === 'read' && NOT_CREDENTIALS.test(name) && (access === 'read' || !name.includes('/.ssh/'))) continue;
    if (guards === 'write' && project && isOrdinaryProjectFile(name, project, pattern)) continue;
    findings.push({ rule, reason: `${path} ${reason}`, level: 'ask' });
  }
  return findings;
}

/** Whether reading this file would be refused or need a yes, so that a search should leave it out. */
export function isGuardedFromReading(path: string, knownPaths: KnownPaths): boolean {
  return guardsOn('read', path, knownPaths).length > 0;
}

function ownFileGuard(access: Access, path: string, name: string, knownPaths: KnownPaths): Finding | undefined {
  const inHome = below(comparable(knownPaths.posternHome), name);
  if (OWN_SECRETS.test(inHome ?? '') || PROCESS_SECRETS.test(name)) {
    return { rule: 'postern-secrets', reason: `${path} holds postern's own secrets or records`, level: 'deny' };
  }
  const isConfig = (config: string): boolean => name === config || name.startsWith(`${config}.lock`);
  if (configFilesOf(knownPaths).map(comparable).some(isConfig) || OWN_SETTINGS.test(inHome ?? '')) {
    return access === 'write'
      ? { rule: 'postern-settings', reason: `${path} is postern's own, and only its owner changes it`, level: 'deny' }
      : { rule: 'postern-home', reason: `${path} is postern's own, and may hold secrets`, level: 'ask' };
  }
  if (inHome === undefined || access === 'read') return undefined;
  const homeHoldsProject = knownPaths.project !== undefined && isInside(knownPaths.posternHome, knownPaths.project);
  if (homeHoldsProject && knownPaths.project && isInside(knownPaths.project, path)) return undefined;
  return { rule: 'postern-home', reason: `${path} is in postern's home`, level: 'ask-always' };
}

/** Projects do live in `/usr/src/app` and `.claude/worktrees/x`, and there only the part below the project counts. */
function isOrdinaryProjectFile(name: string, project: string, guarded: RegExp): boolean {
  const inProject = /^\/usr\/(?:local\/)?(?:src|home|app|share|www)(?:\/|$)|(?<!\.git)\/worktrees\//.test(project)
    ? below(project, name)
    : undefined;
  return inProject !== undefined && !guarded.test(inProject);
}

function below(folder: string, name: string): string | undefined {
  if (name === folder) return '';
  return name.startsWith(`${folder}/`) ? name.slice(folder.length + 1) : undefined;
}

export interface GuardedPaths {
  readonly rule: string;
  /** Completes "PATH ...". */
  readonly reason: string;
  /** What needs a yes: any access, or a write alone. */
  readonly guards: 'read' | 'write';
  /** Matched against a path in the form that `comparable` gives. */
  readonly pattern: RegExp;
}

/** Files or folders with one of these names, in any folder. `*` stays within one name. */
function anywhere(names: string): RegExp {
  return new RegExp(`(?:^|/)(?:${alternatives(names)})(?:/|$)`);
}

function files(names: string): RegExp {
  return new RegExp(`(?:^|/)(?:${alternatives(names)})$`);
}

function fromRoot(names: string): RegExp {
  return new RegExp(`^(?:/private|[a-z]:)?/(?:${alternatives(names)})(?:/|$)`);
}

function alternatives(names: string): string {
  return names.trim().split(/,\s*/).join('|').replaceAll('.', '\\.').replaceAll('*', '[^/]*');
}

const CREDENTIALS = { rule: 'credential-file', reason: 'may hold credentials', guards: 'read' } as const;

/** The places outside postern's own home that the file tools and shell commands do not touch unasked. */
export const GUARDED_PATHS: readonly GuardedPaths[] = [
  {
    ...CREDENTIALS,
    pattern: anywhere(`
      .ssh, .gnupg, .aws, .azure, .kube, .oci, .password-store, .mcp-auth, .config/gcloud, .config/gh, .config/hub,
      .config/glab-cli, .config/op, .config/rclone, .config/doctl, .config/sops, .config/github-copilot,
      .local/share/keyrings, library/keychains, microsoft/credentials, .hermes/mcp-tokens, .mozilla/firefox,
      .config/google-chrome, .config/chromium, application support/google/chrome, application support/firefox,
      chrome/user data, edge/user data`),
  },
  {
    ...CREDENTIALS,
    pattern: files(`
      .env, .env.*, *.env, .envrc, .dev.vars, .netrc, _netrc, .pgpass, .my.cnf, .npmrc, .pypirc, .git-credentials,
      .htpasswd, .vault-token, .s3cfg, .boto, .dockercfg, .terraformrc, .docker/config.json, containers/auth.json,
      .config/git/credentials, .cargo/credentials*, .gem/credentials, .m2/settings.xml, .gradle/gradle.properties,
      huggingface/token, credentials.json, .credentials.json, credentials.tfrc.json, client_secret*.json,
      service-account*.json, service_account*.json, secrets.json, secrets.yaml, secrets.yml, secrets.toml, kubeconfig,
      id_rsa, id_dsa, id_ecdsa, id_ed25519, id_*_sk, *.pem, *.key, *.p12, *.pfx, *.ppk, *.jks, *.keystore, *.kdbx,
      *.tfstate, *.tfstate.backup, .*_history, .claude.json, claude_desktop_config.json, .codex/auth.json,
      .gemini/oauth_creds.json, opencode/auth.json, .hermes/auth.json, .hermes/config.yaml, .hermes/state.db*`),
  },
  {
    ...CREDENTIALS,
    pattern: fromRoot('etc/shadow*, etc/gshadow*, etc/master.passwd, etc/ssh/*_key, run/secrets, var/run/secrets'),
  },
  {
    rule: 'git-internals',
    reason: "is one of git's own files, which can make it run programs",
    guards: 'write',
    pattern: anywhere('.git, git~1, .gitconfig, .config/git, .githooks, .husky'),
  },
  {
    rule: 'agent-settings',
    reason: 'holds settings of an agent or editor, which can make it run programs',
    guards: 'write',
    pattern: anywhere(`
      .claude, .codex, .cursor, .gemini, .hermes, .postern, .opencode, .windsurf, .codeium, .continue, .roo, .kiro,
      .zed, .vscode, .idea, .devcontainer, .mcp.json, .aider.conf.yml, opencode.json, opencode.jsonc, .config/opencode`),
  },
  {
    rule: 'startup-file',
    reason: 'is run at login or on a schedule',
    guards: 'write',
    pattern: anywhere(`
      .bashrc, .bash_profile, .bash_login, .bash_logout, .bash_aliases, .profile, .zshrc, .zshenv, .zprofile, .zlogin,
      .cshrc, .tcshrc, .kshrc, .xprofile, .xinitrc, .config/fish, .config/autostart, .config/systemd,
      library/launchagents, library/launchdaemons, start menu/programs/startup, *powershell_profile.ps1`),
  },
  {
    rule: 'system-file',
    reason: 'belongs to the system',
    guards: 'write',
    pattern: fromRoot(`
      etc, boot, bin, sbin, lib, lib64, usr, sys, proc/sys*, system, library, var/spool/cron, var/at, windows,
      c/windows, program files*, c/program files*`),
  },
];

/** Templates and public halves, which are named like credentials and hold none. */
const NOT_CREDENTIALS = files(`
  .env*.example, .env*.sample, .env*.template, .env*.dist, .env.defaults, example.env, sample.env, template.env, *.pub,
  cacert.pem, ca.pem, cert.pem, fullchain.pem`);

/** Files that an agent, this one or another, takes as standing instructions. */
export const RULE_FILES = anywhere(`
  agents.md, agents.override.md, claude.md, claude.local.md, gemini.md, soul.md, hermes.md, .hermes.md, .cursorrules,
  .windsurfrules, .clinerules, .cursor/rules, .claude/rules, .github/copilot-instructions.md`);

/** Within postern's home, with the locks, journals and temporary copies that sit beside them. */
const OWN_SECRETS = /^(?:\.env|auth\.json|state\.db|mcp-tokens|edits|checkpoints|cache\/mask-key)(?:[-./]|$)/;
const OWN_SETTINGS = /^(?:config\.yaml|\.gitignore|cache|logs)(?:[./]|$)/;

/** A process's environment and memory hold the keys that postern was started with. */
const PROCESS_SECRETS = /^\/proc\/[^/]+\/(?:task\/[^/]+\/)?(?:environ|mem)$/;

/** macOS shows `/Users` and the like here too, by a kind of link that `realpath` does not follow. */
export const DATA_VOLUME = /^\/system\/volumes\/data(?:\/|$)/i;

/**
 * One spelling for all that some file system takes as the same name: macOS and Windows ignore letter case, HFS+ some
 * invisible characters, and Windows trailing dots, spaces and `:stream`. It is used on every system, since a Linux
 * machine can mount any of these. A drive is the same as `\\?\C:` and as the share `\\host\C$`.
 */
export function comparable(path: string): string {
  const folded = /[^ -~]/.test(path)
    ? path
        .normalize('NFKC')
        .replace(/\p{Cf}/gu, '')
        .toUpperCase()
    : path;
  return folded
    .toLowerCase()
    .replaceAll('\\', '/')
    .replace(DATA_VOLUME, '/')
    .replace(/^\/\/(?:[?.]\/([a-z]):|[^/]+\/([a-z])\$)(?=\/|$)/, '$1$2:')
    .replace(/(?<=[^/]{2}):[^/]*/g, '')
    .replace(/(?<=[^/. ])[. ]+(?=\/|$)/g, '');
}
