import type { Confinement } from '../../types/executor.js';
import type { TerminalSettings } from '../settings.js';
import {
  count,
  either,
  flag,
  type Kind,
  listOf,
  mapped,
  optional,
  preset,
  seconds,
  section,
  text,
  textByName,
  textOf,
  UNENFORCED,
  type Values,
  words,
} from './key.js';

const CONTAINERS = ['docker', 'singularity', 'modal'];
const BACKENDS = ['auto', 'local', 'native', 'ssh', ...CONTAINERS];
const SYNONYMS = new Map([['apptainer', 'singularity']]);

/** The image that Hermes uses, so that a config brought from there finds the same programs. */
const IMAGE = 'nikolaik/python-nodejs:python3.11-nodejs20';

/** Hermes writes this size for everyone, and goes without it wherever it cannot be had. So it is nobody's choice. */
const HERMES_DISK_MB = 51_200;

const DOMAIN = /^(?:(?:\*\.)?[a-z\d_-]+(?:\.[a-z\d_-]+)*|\[[a-f\d:]+\])(?::\d{1,5})?$/;

const domain: Kind<string> = {
  ...mapped(text, (name) => DOMAIN.exec(name.trim().toLowerCase())?.[0]),
  expected: 'a host such as example.com, *.example.com or example.com:8443, with no https:// or path',
};

/** The project and no network. */
export const NOTHING_MORE: Confinement = { read: [], network: false };

const confinementKeys = {
  read: preset(words, [], 'Further files and folders that it may read.'),
  write: optional(words, 'The only files and folders that it may change. Absent means the project.'),
  network: preset(
    either(flag, listOf(domain, 'a list of hosts'), 'true, false or a list of hosts'),
    false,
    'True for all of the network, or the hosts that it may reach through a proxy.',
  ),
};

const confinementSection = section(confinementKeys, { otherwise: 'is not a setting of a sandbox' });

/** A slip here could leave open what was meant to be shut, so an unknown key is a fault and no mere warning. */
export const confinement: Kind<Confinement> = {
  expected: confinementSection.expected,
  keys: confinementKeys,
  get schema() {
    return confinementSection.schema;
  },
  read: (value, path, report) =>
    confinementSection.read(value, path, {
      ...report,
      warn: (at, why) => report.fail(at, why.replace(' and is ignored', '')),
    }),
};

const cores: Kind<number> = {
  expected: 'a number, 0 or more',
  schema: { type: ['number', 'null'], minimum: 0 },
  read: (value) => (/^\d*\.?\d+$/.test(textOf(value) ?? '') ? Number(textOf(value)) : undefined),
};

const keys = {
  backend: preset(
    mapped(text, (name) => SYNONYMS.get(name.toLowerCase()) ?? name.toLowerCase()),
    'auto',
    'Where commands run and files are kept: `native`, `local`, `docker`, `singularity`, `ssh` or `modal`. `auto` is `native` where that works and approvals are on. Else TERMINAL_ENV.',
    'env_type',
  ),
  cwd: optional(text, 'The folder in which commands start.'),
  timeout: preset(seconds, 180, 'Limit for one command.'),
  env_passthrough: preset(words, [], 'Secret variables that commands may see all the same.'),
  sandbox: optional(confinement, 'What `native` may reach.'),
  container_cpu: optional(cores, 'Processors. Absent means 1 on `docker` and `modal`; 0 means no limit.'),
  container_memory: optional(count(0), 'Memory in MB. Absent means 5120 on `docker` and `modal`; 0 means no limit.'),
  container_disk: optional(count(0), 'MB that a container may add to its image. Absent, 0 or 51200 means no limit.'),
  container_pids: optional(count(0), 'Processes. Absent means 256 on `docker`; 0 means no limit.'),
  container_persistent: preset(flag, true, "Keep a container's /workspace between runs, for each project."),
  docker_network: preset(flag, true, 'False cuts any kind of container off from the network.', 'container_network'),
  docker_mount_cwd_to_workspace: preset(flag, false, 'Make the working folder /workspace (`docker`, `singularity`).'),
  docker_volumes: preset(words, [], 'Further mounts, as `host:container` or `host:container:ro` (the same two).'),
  docker_env: preset(textByName, {}, 'Variables to set in any kind of container.'),
  docker_forward_env: preset(words, [], 'Variables to copy into any kind of container.'),
  docker_extra_args: preset(words, [], 'Further arguments of `docker create`. They can undo the confinement.'),
  docker_program: optional(text, "The engine's program. Absent means `docker`, else `podman`."),
  docker_image: preset(text, IMAGE, 'The image of `docker`.'),
  singularity_image: preset(text, `docker://${IMAGE}`, 'The image of `singularity`: an address, a file or a folder.'),
  modal_image: preset(text, IMAGE, 'The image of `modal`.'),
  ssh_host: optional(text, 'The machine of `ssh`, or its name in your SSH config. Else TERMINAL_SSH_HOST.'),
  ssh_user: optional(text, 'The user there. Else TERMINAL_SSH_USER.'),
  ssh_port: optional(count(1, 65535), 'Its port. Else TERMINAL_SSH_PORT.'),
  ssh_key: optional(text, 'A private key file. Else TERMINAL_SSH_KEY.'),
  ssh_config: optional(text, 'A file to read instead of your SSH config.'),
};

const terminalSection = section(keys, { quiet: ['modal_mode'] });

export const terminal: Kind<TerminalSettings> = {
  expected: terminalSection.expected,
  keys,
  get schema() {
    return terminalSection.schema;
  },
  read(value, path, report) {
    const values = terminalSection.read(value, path, report);
    if (!values) return undefined;
    const { backend } = values;
    if (!BACKENDS.includes(backend)) {
      const outcome = `so the terminal and file tools will refuse to run. It has ${BACKENDS.join(', ')}`;
      report.warn([...path, 'backend'], `(${backend}) ${UNENFORCED}, ${outcome}`);
    }
    if (!values.docker_network && !CONTAINERS.includes(backend) && backend !== 'native') {
      report.warn([...path, 'docker_network'], `${UNENFORCED} on the ${backend} back end`);
    }
    if (values.sandbox && backend !== 'native' && backend !== 'auto') {
      report.warn([...path, 'sandbox'], `${UNENFORCED} on the ${backend} back end: it is for native`);
    }
    if (values.container_disk === HERMES_DISK_MB && CONTAINERS.includes(backend)) {
      const advice = 'Set it to 0, or to another size if you need a limit';
      report.warn([...path, 'container_disk'], `is Hermes' default, and is read as no limit. ${advice}`);
    }
    return settingsOf(values);
  },
};

function settingsOf(values: Values<typeof keys>): TerminalSettings {
  return {
    backend: values.backend,
    // Hermes writes these for "where it was started".
    cwd: ['.', 'auto', 'cwd'].includes(values.cwd ?? '') ? undefined : values.cwd,
    timeoutMs: values.timeout,
    envPassthrough: values.env_passthrough,
    sandbox: values.sandbox ?? NOTHING_MORE,
    container: {
      cpus: values.container_cpu,
      memoryMb: values.container_memory,
      diskMb: values.container_disk === HERMES_DISK_MB ? undefined : values.container_disk,
      pids: values.container_pids,
      persistent: values.container_persistent,
      network: values.docker_network,
      mountWorkspace: values.docker_mount_cwd_to_workspace,
      volumes: values.docker_volumes,
      env: values.docker_env,
      forwardEnv: values.docker_forward_env,
    },
    docker: { program: values.docker_program, image: values.docker_image, extraArgs: values.docker_extra_args },
    singularityImage: values.singularity_image,
    modalImage: values.modal_image,
    ssh: {
      host: values.ssh_host,
      user: values.ssh_user,
      port: values.ssh_port,
      keyFile: values.ssh_key,
      configFile: values.ssh_config,
    },
  };
}
