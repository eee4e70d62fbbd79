// A conversation's sandbox on macOS. Seatbelt has no namespaces to share, so each command gets the profile of the moment.
import { join } from 'node:path';
import { openShellExecutor } from '../shell/executor.js';
import { SYSTEM_PATH } from './index.js';
import type { Enclosure, EnclosureOptions } from './linux.js';
import { seatbeltArguments } from './seatbelt.js';
import type { Rule, View } from './view.js';

export function openMacEnclosure(options: EnclosureOptions): Enclosure {
  const { local, confiner, temporary, shared, sharesNetwork, proxyPort } = options;
  const own: Rule[] = [
    { path: shared, access: 'read', isFolder: true },
    { path: join(shared, 'config'), access: 'write', isFolder: true },
  ];
  const ports: number[] = [];
  let view: View | undefined;
  let running = 0;
  const open = (): ReturnType<typeof openShellExecutor> =>
    openShellExecutor(
      {
        title: 'The sandbox',
        start(argv) {
          const seen = { links: [], rules: [...(view?.rules ?? []), ...own] };
          const serving = { ports, socket: join(shared, 'git') };
          const walls = seatbeltArguments({ view: seen, temporary, sharesNetwork, proxyPort, serving });
          return local.spawn({ command: confiner, args: [...walls, ...argv], env: { PATH: SYSTEM_PATH }, cwd: '/' });
        },
      },
      { remote: false, env: { TMPPREFIX: join(temporary, 'zsh') }, release: async () => {} },
    );
  let [commands, reader] = [open(), open()];

  return {
    get files() {
      return reader.files;
    },
    async enforce(next) {
      const isSame = JSON.stringify(next) === JSON.stringify(view);
      view = next;
      if (isSame) return false;
      // The shell that reads files would keep the old profile.
      await reader.close();
      reader = open();
      return false;
    },
    isStarted: () => view !== undefined,
    isBusy: () => running > 0,
    async spawn(request) {
      const child = await commands.spawn(request);
      running++;
      const closed = new Promise((resolve) => child.stdout.once('close', resolve));
      return { ...child, gone: Promise.all([child.exited, closed]).then(() => void running--) };
    },
    proxyAddress: () => `http://127.0.0.1:${proxyPort}`,
    forward: async (port) => void ports.push(port),
    publishPorts: async () => [],
    async stop() {
      await commands.close();
      commands = open();
    },
    close: async () => void (await Promise.all([commands.close(), reader.close()])),
  };
}
