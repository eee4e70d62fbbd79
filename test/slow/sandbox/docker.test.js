import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { runProgram } from '../../../src/sandbox/run.js';
import { busyboxRoot } from '../../fixtures/sandbox/busybox.js';
import { machine, open } from '../../sandbox/backends.js';
import { backendSuite } from '../../sandbox/suite.js';
import { findProgram, needsProgram } from '../../support/needs.js';
import { writeTree } from '../../support/postern.js';

const IMAGE = 'localhost/postern-test-busybox';
const [podman, busybox] = ['podman', 'busybox'].map((name) => needsProgram('the docker back end', name));
const folder = mkdtempSync(join(tmpdir(), 'postern-test-'));
const archive = join(folder, 'image.tar');
if (busybox) execFileSync('tar', ['-cf', archive, '-C', busyboxRoot(join(folder, 'root'), busybox), '.']);

function script(name, text) {
  writeTree(folder, { [name]: `#!/bin/sh\n${text}\n` });
  chmodSync(join(folder, name), 0o755);
  return join(folder, name);
}

const storage = `--root ${folder}/store --runroot ${folder}/run --tmpdir ${folder}/tmp --storage-driver vfs`;
const ownPodman = script('podman', `exec ${podman} ${storage} --cgroup-manager cgroupfs --events-backend none "$@"`);
// The machine's own Docker engine is used only when asked for.
const docker = process.env.POSTERN_TEST_DOCKER && findProgram('docker');
const engines = busybox ? [podman && ownPodman, docker].filter(Boolean) : [];
const loaded = engines.filter((engine) => spawnSync(engine, ['import', archive, IMAGE]).status === 0);
const running = loaded.find(
  (engine) => spawnSync(engine, ['run', '--rm', '--network', 'none', IMAGE, '/bin/true']).status === 0,
);
afterAll(() => {
  for (const engine of loaded) spawnSync(engine, ['rmi', '--force', IMAGE]);
  rmSync(folder, { recursive: true, force: true });
});

// Not through `available`: the full CI run has no such engine either.
if (!running)
  process.stderr.write(
    'SKIPPED the docker back end, running: needs an engine that can start a container (POSTERN_TEST_DOCKER=1 tries Docker)\n',
  );
describe.skipIf(!running)('docker, running', () => {
  const terminal = { backend: 'docker', docker_program: running, docker_image: IMAGE, docker_network: false };
  backendSuite(() => ({ terminal }), { confined: true });
});

describe.skipIf(!podman || !busybox)('docker, as podman creates it', () => {
  /** The real podman, but for `start` and `exec`, which run their shell on this machine. */
  const engine = (name, before = '') =>
    script(
      name,
      `echo "$@" >> ${folder}/calls
      ${before}
      case $1 in
        start) exec sh -c "$(${ownPodman} inspect --format '{{index .Config.Cmd 1}}' "$4")" ;;
        exec) shift 3; exec "$@" ;;
        *) exec ${ownPodman} "$@" ;;
      esac`,
    );
  const terminal = (more) => ({ backend: 'docker', docker_program: engine('engine'), docker_image: IMAGE, ...more });
  const containers = () => execFileSync(ownPodman, ['ps', '-aq'], { encoding: 'utf8' }).split('\n').filter(Boolean);
  const inspect = () => JSON.parse(execFileSync(ownPodman, ['inspect', ...containers()]))[0];
  const mounts = ({ Mounts }) =>
    Object.fromEntries(Mounts.map(({ Destination, Source, RW }) => [Destination, [Source, RW]]));

  test('by default has limits, no capabilities and none of the project, and is removed on closing', async () => {
    const { backend, around } = await open(terminal());
    const made = inspect();
    expect(made.HostConfig).toMatchObject({
      NanoCpus: 1e9,
      Memory: 5120 * 2 ** 20,
      PidsLimit: 256,
      AutoRemove: true,
      Privileged: false,
    });
    expect(made.HostConfig.SecurityOpt).toContain('no-new-privileges');
    expect([made.EffectiveCaps ?? [], made.BoundingCaps ?? [], backend.confined]).toEqual([[], [], true]);
    const kept = [expect.stringContaining(join(around.knownPaths.posternHome, 'sandboxes')), true];
    expect(mounts(made)).toEqual({ '/workspace': kept, '/root': kept });
    await backend.close();
    expect(containers()).toEqual([]);
  });

  test('takes every setting, and keeps secrets out of its arguments and its record', async () => {
    const around = machine({ SOURCE: 'very-secret', HTTPS_PROXY: 'http://me:very-secret@127.0.0.1:9' });
    const { backend } = await open(
      terminal({
        container_cpu: 0.5,
        container_memory: 64,
        container_pids: 20,
        container_persistent: false,
        docker_network: false,
        docker_mount_cwd_to_workspace: true,
        docker_volumes: ['~/diary.txt:/diary:ro'],
        docker_env: { TOKEN: '${SOURCE}' },
        docker_extra_args: ['--hostname', 'box'],
      }),
      around,
    );
    const request = { command: 'sh', args: ['-c', 'echo $TOKEN'], env: {}, cwd: '/' };
    expect((await runProgram(backend, request, { timeoutMs: 30_000 })).stdout).toBe('very-secret\n');
    const made = inspect();
    expect(made.HostConfig).toMatchObject({
      NanoCpus: 5e8,
      Memory: 2 ** 26,
      MemorySwap: 2 ** 26,
      PidsLimit: 20,
      NetworkMode: 'none',
    });
    expect(Object.keys(made.HostConfig.Tmpfs)).toEqual(['/root']);
    expect(mounts(made)).toEqual({
      '/workspace': [around.workspace, true],
      '/diary': [join(around.knownPaths.userHome, 'diary.txt'), false],
    });
    expect([made.Config.Hostname, backend.confined]).toEqual(['box', false]);
    expect(JSON.stringify(made) + readFileSync(join(folder, 'calls'))).not.toContain('very-secret');
  });

  test('a limit that the engine refuses or drops fails the back end, and leaves no container', async () => {
    await expect(open(terminal({ container_disk: 100 }))).rejects.toThrow(/cannot enforce terminal\.container_disk/);
    const forgetful = engine('forgetful', `[ $1 = inspect ] && exec echo '{"NanoCpus":1,"Memory":0}'`);
    await expect(open(terminal({ docker_program: forgetful }))).rejects.toThrow(
      /cannot enforce terminal\.container_memory/,
    );
    expect(containers()).toEqual([]);
  });
});
