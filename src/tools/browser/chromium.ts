// Where Chromium is, and what to do when it is nowhere.
import { join } from 'node:path';
import type { Config } from '../../config/load.js';
import { expandTilde, type Home } from '../../lib/home.js';
import type { Environment } from '../../lib/runtime.js';
import { findProgram, spelling } from '../../sandbox/programs.js';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'microsoft-edge', 'brave-browser'];
const MAC_APPS = ['Chromium', 'Google Chrome', 'Microsoft Edge', 'Brave Browser'];
const WINDOWS_APPS = [
  'Chromium/Application/chrome.exe',
  'Google/Chrome/Application/chrome.exe',
  'Microsoft/Edge/Application/msedge.exe',
  'BraveSoftware/Brave-Browser/Application/brave.exe',
];

export function findChromium({ settings: { browser }, env }: Config, { userHome }: Home): string | undefined {
  for (const name of browser.path ? [expandTilde(browser.path, userHome)] : candidates(env, userHome)) {
    const found = findProgram(name, env, userHome);
    if (found) return found.path;
  }
  return undefined;
}

export function browserNeeds({ settings: { browser } }: Config): string {
  return browser.path
    ? `Correct browser.path: ${browser.path} is not a program.`
    : 'Install Chromium or Chrome, or set browser.path.';
}

function candidates(env: Environment, userHome: string): string[] {
  if (process.platform === 'darwin') {
    return ['/', userHome].flatMap((root) =>
      MAC_APPS.map((app) => join(root, 'Applications', `${app}.app/Contents/MacOS`, app)),
    );
  }
  if (process.platform !== 'win32') return NAMES;
  const roots = ['LOCALAPPDATA', 'PROGRAMFILES', 'PROGRAMFILES(X86)'].flatMap((name) => env[spelling(env, name)] ?? []);
  return WINDOWS_APPS.flatMap((app) => roots.map((root) => join(root, app)));
}
