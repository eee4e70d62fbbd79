import { createRequire } from 'node:module';
import type { Browser } from 'playwright-core';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { importFile } from '../../lib/import-file.js';
import { oneLine } from '../../lib/text.js';
import { serverEnvironment } from '../../sandbox/env.js';
import { CHILD_MARKER } from '../../types/executor.js';
import type { OutsideKit } from '../outside/kit.js';
import { browserNeeds, findChromium } from './program.js';

/**
 * Pages go out through their conversation's filter. These close the other ways out: the browser's own requests, which
 * get a proxy whose name cannot be found, its own look-ups, and UDP.
 */
const FLAGS = [
  '--proxy-server=http://nowhere.invalid',
  '--proxy-bypass-list=<-loopback>',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--disable-quic',
  '--disable-gpu',
  '--disable-auto-reload',
];
const DISPLAY_VARIABLES = ['DISPLAY', 'WAYLAND_DISPLAY', 'XAUTHORITY', 'XDG_RUNTIME_DIR'];

/** With an empty profile, and driven over a pipe: no port is open, and Chromium exits when postern's end closes. */
export async function launchChromium(kit: OutsideKit): Promise<Browser> {
  const config = kit.config();
  const { headed, sandbox, commandMs } = config.settings.browser;
  const executablePath = findChromium(config, kit.home);
  if (!executablePath) throw new PosternError('not_set_up', browserNeeds(config));
  const entry = createRequire(import.meta.url).resolve('playwright-core');
  const { chromium } = (await importFile<{ default: typeof import('playwright-core') }>(entry)).default;
  const display = Object.entries(config.env).filter(([name]) => headed && DISPLAY_VARIABLES.includes(name));
  try {
    return await chromium.launch({
      executablePath,
      args: FLAGS,
      env: { ...serverEnvironment(config.env), ...Object.fromEntries(display), [CHILD_MARKER]: '1' },
      headless: !headed,
      chromiumSandbox: sandbox && process.getuid?.() !== 0,
      timeout: Math.max(commandMs, 30_000),
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
  } catch (cause) {
    const detail = errorMessage(cause);
    const message = /sandboxing failed|no usable sandbox|move to new namespace/i.test(detail)
      ? "Chromium's sandbox cannot run here. Allow user namespaces, or set browser.sandbox: false."
      : `${executablePath} did not start (${oneLine(detail, 200)}). Check browser.path and browser.headed.`;
    throw new PosternError('browser_failed', message, { cause });
  }
}
