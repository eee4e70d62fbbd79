import { join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import type { Environment } from '../../lib/runtime.js';

export interface ServiceFacts {
  readonly system: NodeJS.Platform;
  /** The program and its arguments. */
  readonly command: readonly string[];
  readonly workspace: string;
  readonly userHome: string;
  readonly posternHome: string;
  readonly env: Environment;
}

/** `start` and `remove` are the commands for the owner to run. */
export type Service = { path: string; text: string; start: string[]; remove: string };

const UNIT = 'postern-gateway.service';
const LABEL = 'postern.gateway';

/** The file that makes the gateway a service of this user. It holds no secret: those stay in the home's `.env`. */
export function describeService(facts: ServiceFacts): Service {
  const variables = { POSTERN_HOME: facts.posternHome, PATH: facts.env.PATH ?? '/usr/local/bin:/usr/bin:/bin' };
  if ([...facts.command, facts.workspace, ...Object.values(variables)].some((text) => /\p{Cc}/u.test(text))) {
    throw new PosternError(
      'bad_path',
      'A path holds a control character, which a service file cannot. Use another folder.',
    );
  }
  if (facts.system === 'linux') return systemd(facts, variables);
  if (facts.system === 'darwin') return launchd(facts, variables);
  throw new PosternError(
    'no_service',
    'Services are written for systemd and launchd only. Have your system run this at login: postern gateway run',
  );
}

function systemd({ command, workspace, userHome, env }: ServiceFacts, variables: Record<string, string>): Service {
  const literal = (text: string): string => text.replaceAll('%', '%%');
  const quote = (text: string): string => `"${literal(text).replace(/["\\]/g, '\\$&')}"`;
  const lines = [
    '[Unit]',
    'Description=postern gateway',
    '',
    '[Service]',
    `ExecStart=${command.map((word, at) => quote(at === 0 ? word : word.replaceAll('$', '$$$$'))).join(' ')}`,
    `WorkingDirectory=${literal(workspace)}`,
    ...Object.entries(variables).map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`),
    'Restart=on-failure',
    'RestartSec=5',
    'SuccessExitStatus=143',
    'KillMode=mixed',
    '',
    '[Install]',
    'WantedBy=default.target',
  ];
  return {
    path: join(env.XDG_CONFIG_HOME || join(userHome, '.config'), 'systemd/user', UNIT),
    text: `${lines.join('\n')}\n`,
    start: ['systemctl --user daemon-reload', `systemctl --user enable --now ${UNIT}`, 'loginctl enable-linger'],
    remove: `systemctl --user disable --now ${UNIT}`,
  };
}

function launchd({ command, workspace, userHome }: ServiceFacts, variables: Record<string, string>): Service {
  const string = (text: string): string =>
    `<string>${text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</string>`;
  const environment = Object.entries(variables).map(([name, value]) => `<key>${name}</key>${string(value)}`);
  const lines = [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<plist version="1.0"><dict>',
    `  <key>Label</key>${string(LABEL)}`,
    `  <key>ProgramArguments</key><array>${command.map(string).join('')}</array>`,
    `  <key>WorkingDirectory</key>${string(workspace)}`,
    `  <key>EnvironmentVariables</key><dict>${environment.join('')}</dict>`,
    '  <key>RunAtLoad</key><true/>',
    '  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>',
    '</dict></plist>',
  ];
  return {
    path: join(userHome, 'Library/LaunchAgents', `${LABEL}.plist`),
    text: `${lines.join('\n')}\n`,
    start: [`launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/${LABEL}.plist`],
    remove: `launchctl bootout gui/$(id -u)/${LABEL}`,
  };
}
