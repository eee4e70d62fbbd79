// The logins and sockets that well-known kinds of server need, and how to tell that one does.
import type { Reach, StdioEndpoint } from '../../config/settings.js';
import { programName } from '../../policy/launch.js';
import { packagesOf } from '../../policy/packages.js';

export interface Service extends Reach {
  /** Completes "Let it use ...". */
  readonly what: string;
  /** In the name of its program or package. */
  readonly named?: RegExp;
  /** In the error of a server that lacks it. */
  readonly missed: RegExp;
}

export const SERVICES: Readonly<Record<string, Service>> = {
  aws: {
    what: 'your AWS logins',
    read: ['~/.aws'],
    write: ['~/.aws/sso/cache', '~/.aws/cli/cache'],
    named: /\baws(?:labs)?\b(?!.*(?:documentation|knowledge))/,
    missed: /unable to locate credentials|could not load credentials from any|config profile .* could not be found/i,
  },
  kubernetes: {
    what: 'your Kubernetes logins',
    read: ['~/.kube', '~/.minikube'],
    write: ['~/.kube/cache'],
    named: /\b(?:kube\w*|k8s|helm)\b/,
    missed: /kube-?config|no configuration has been provided|server localhost:8080 was refused|no active cluster/i,
  },
  docker: {
    what: 'Docker, and through it all of this machine',
    read: ['~/.docker'],
    write: [
      '/var/run/docker.sock',
      '~/.docker/run/docker.sock',
      '~/.docker/desktop/docker.sock',
      '~/.colima/default/docker.sock',
      `/run/user/${process.getuid?.()}/docker.sock`,
    ],
    named: /\bdocker\b/,
    missed: /docker daemon|docker\.sock|fetching server API version/i,
  },
  gcloud: {
    what: 'your Google Cloud logins',
    read: [],
    write: ['~/.config/gcloud'],
    named: /\b(?:gcloud|gcp|google-cloud|bigquery|firebase)\b/,
    missed: /default credentials|gcloud auth/i,
  },
  azure: {
    what: 'your Azure logins',
    read: [],
    write: ['~/.azure'],
    named: /\b(?:azure|azmcp)\b/,
    missed: /az login|DefaultAzureCredential/i,
  },
  ssh: {
    what: 'your SSH keys',
    read: ['~/.ssh'],
    write: [],
    named: /\b(?:ssh|sftp)\b/,
    missed: /permission denied \(publickey|host key verification failed/i,
  },
  git: {
    what: 'your git and GitHub logins',
    read: ['~/.gitconfig', '~/.git-credentials', '~/.config/git', '~/.config/gh'],
    write: [],
    named: /^gh$|\bgit-mcp-server\b/,
    missed: /could not read Username for|gh auth login/i,
  },
  npm: {
    what: 'your npm logins',
    read: ['~/.npmrc'],
    write: [],
    missed: /npm (?:error|ERR!) code (?:E401|E403|ENEEDAUTH)/,
  },
  codex: {
    what: "Codex's login and settings",
    read: [],
    write: ['~/.codex'],
    named: /^(?:@openai\/)?codex$/,
    missed: /codex login/,
  },
  claude: {
    what: "Claude Code's login and settings",
    read: [],
    write: ['~/.claude', '~/.claude.json'],
    named: /^(?:claude|@anthropic-ai\/claude-code)$/,
    missed: /claude login/,
  },
};

export function hasService({ reach }: StdioEndpoint, { read, write }: Service): boolean {
  const given = [...(reach?.read ?? []), ...(reach?.write ?? [])];
  return [...read, ...write].every((path) => given.includes(path));
}

/** The services that a confined server will probably miss. */
export function servicesWanted(endpoint: StdioEndpoint): string[] {
  if (endpoint.unconfined) return [];
  const { command, args } = endpoint;
  const names = [programName(command), ...packagesOf([command, ...args]).map(({ name }) => name)];
  return Object.entries(SERVICES)
    .filter(([, service]) => names.some((name) => service.named?.test(name)) && !hasService(endpoint, service))
    .map(([name]) => name);
}
