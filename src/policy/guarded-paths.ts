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
export const NOT_CREDENTIALS = files(`
  .env*.example, .env*.sample, .env*.template, .env*.dist, .env.defaults, example.env, sample.env, template.env, *.pub,
  cacert.pem, ca.pem, cert.pem, fullchain.pem`);

/** Files that an agent, this one or another, takes as standing instructions. */
export const RULE_FILES = anywhere(`
  agents.md, agents.override.md, claude.md, claude.local.md, gemini.md, soul.md, hermes.md, .hermes.md, .cursorrules,
  .windsurfrules, .clinerules, .cursor/rules, .claude/rules, .github/copilot-instructions.md`);

/** Within postern's home, with the locks, journals and temporary copies that sit beside them. */
export const OWN_SECRETS = /^(?:\.env|auth\.json|state\.db|mcp-tokens|edits|cache\/mask-key)(?:[-./]|$)/;
export const OWN_SETTINGS = /^(?:config\.yaml|\.gitignore|cache|logs)(?:[./]|$)/;

/** A process's environment and memory hold the keys that postern was started with. */
export const PROCESS_SECRETS = /^\/proc\/[^/]+\/(?:task\/[^/]+\/)?(?:environ|mem)$/;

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
