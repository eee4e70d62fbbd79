// Which hosts a conversation's commands may reach: what is listed, what was answered, and when to ask.
import { abortable } from '../../lib/clock.js';
import type { HostGate, SpawnRequest } from '../../types/executor.js';
import { proxyVariables } from './index.js';
import type { Block, HostAnswer, SandboxHooks } from './types.js';

/** Those that serve packages. Code hosts such as github.com are left out, since anyone can receive data there. */
export const PACKAGE_REGISTRIES: readonly string[] = `
  registry.npmjs.org registry.npmjs.com registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io npm.jsr.io
  pypi.org pypi.python.org files.pythonhosted.org conda.anaconda.org repo.anaconda.com
  crates.io index.crates.io static.crates.io static.rust-lang.org proxy.golang.org sum.golang.org
  repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org
  rubygems.org index.rubygems.org repo.packagist.org packagist.org api.nuget.org repo.hex.pm builds.hex.pm pub.dev`
  .trim()
  .split(/\s+/);

/** A command whose tree still runs. */
export interface Caller {
  readonly request: SpawnRequest;
  readonly signal: AbortSignal;
  /** By `host:port`, or by the group. */
  readonly answers: Map<string, Promise<HostAnswer>>;
  /** False for a block that it has already. */
  note(block: Block): boolean;
}

export interface HostPolicy extends HostGate {
  allow(hosts: readonly string[]): void;
  allowed(): string[];
  /** For a mirror on this machine's loopback, to which commands go without the proxy. */
  admitLocalMirror(port: number): Promise<boolean>;
}

export interface HostOptions extends SandboxHooks {
  /** The hosts that the owner's package settings name. */
  readonly mirrors: readonly string[];
  /** The command with this number, else the newest. */
  callerOf(command: number | undefined): Caller | undefined;
}

/** A command that tries host after host is refused the rest, so that it cannot wear the user down. */
const MAX_QUESTIONS = 20;
const GROUP = 'package registries';

export function createHostPolicy({ mirrors, askHost, onBlock, callerOf }: HostOptions): HostPolicy {
  const registries = [...new Set([...PACKAGE_REGISTRIES, ...mirrors])];
  const allowed = new Set<string>();
  const allow = (hosts: readonly string[]): void => {
    for (const host of hosts) allowed.add(host.toLowerCase());
  };

  async function ask(caller: Caller, host: string, port: number, isRegistry: boolean): Promise<HostAnswer> {
    if (!askHost || caller.answers.size >= MAX_QUESTIONS) return 'no';
    const { request, signal } = caller;
    const answer = await abortable(askHost({ host, port, request, signal, ...(isRegistry && { registries }) }), signal);
    if (answer === 'conversation') allow(isRegistry ? registries : [`${host}:${port}`]);
    return answer;
  }

  const policy: HostPolicy = {
    allow,
    async admitLocalMirror(port) {
      const entry = mirrors.find((mirror) => loopbackPorts([mirror]).includes(port)) ?? '';
      const request = {
        host: 'localhost',
        port,
        mayAsk: false,
        isIn: (list: readonly string[]) => list.includes(entry),
      };
      if (await policy.admit(request)) return true;
      policy.refuse(request, 'host');
      return false;
    },
    allowed: () => [...allowed],
    async admit({ host, port, command, isIn, mayAsk }) {
      // The owner wrote a mirror's name into their own settings, so it may be one in their own network.
      const listing = isIn(mirrors) ? 'exact' : 'wildcard';
      if (isIn([...allowed])) return listing;
      const caller = callerOf(command);
      const isRegistry = isIn(registries);
      if (!caller || !(mayAsk || isRegistry)) return undefined;
      const subject = isRegistry ? GROUP : `${host}:${port}`;
      const answer = caller.answers.get(subject) ?? ask(caller, host, port, isRegistry).catch((): HostAnswer => 'no');
      if (caller.answers.size < MAX_QUESTIONS) caller.answers.set(subject, answer);
      return ['command', 'conversation'].includes(await answer) ? listing : undefined;
    },
    refuse({ host, port, command }, kind) {
      const entry = port === 80 || port === 443 ? host : `${host}:${port}`;
      const why = kind === 'host' ? '' : ', which leads to this machine or a private network';
      const message = `The sandbox blocked a connection to ${host}:${port}${why}. The user can allow it by adding "${entry}" to terminal.sandbox.network.`;
      const block = { kind, host, port, message };
      if (callerOf(command)?.note(block)) onBlock?.(block);
      return message;
    },
  };
  return policy;
}

/** Commands go to loopback directly, so such an entry becomes a port in the sandbox. */
export function loopbackPorts(hosts: readonly string[]): number[] {
  return hosts
    .map((host) => Number(/^(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)$/.exec(host)?.[1]))
    .filter((port) => port >= 1024);
}

/** The variables that send a command to the proxy, and straight to its own servers. */
export function throughProxy(address: string, env: SpawnRequest['env']): Record<string, string> {
  const { hostname, port } = new URL(address);
  const java = ['http', 'https']
    .map((scheme) => `-D${scheme}.proxyHost=${hostname} -D${scheme}.proxyPort=${port}`)
    .join(' ');
  const ofTools = Object.keys(env).filter((name) => /^(?:npm_config|pip|cargo)_(?:https?_)?proxy$/i.test(name));
  return {
    ...proxyVariables(address, 'localhost,127.0.0.1,::1,0.0.0.0,.localhost'),
    ...Object.fromEntries([...ofTools, 'YARN_HTTP_PROXY', 'YARN_HTTPS_PROXY'].map((name) => [name, address])),
    MAVEN_OPTS: `${env.MAVEN_OPTS ?? ''} ${java} -Daether.connector.http.useSystemProperties=true`.trim(),
    GRADLE_OPTS: `${env.GRADLE_OPTS ?? ''} ${java}`.trim(),
  };
}
