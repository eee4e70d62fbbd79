// Where postern keeps its files.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Environment } from './runtime.js';

export interface Home {
  readonly userHome: string;
  readonly root: string;
  readonly configFile: string;
  readonly envFile: string;
  readonly authFile: string;
  readonly storeFile: string;
  readonly tokens: string;
  readonly logs: string;
  /** Safe to delete at any time. */
  readonly cache: string;
}

export function findHome(env: Environment, configFile?: string): Home {
  const userHome = env.HOME || homedir();
  const root = resolve(expandTilde(env.POSTERN_HOME || '~/.postern', userHome));
  return {
    userHome,
    root,
    configFile: configFile ? resolve(expandTilde(configFile, userHome)) : join(root, 'config.yaml'),
    envFile: join(root, '.env'),
    authFile: join(root, 'auth.json'),
    storeFile: join(root, 'state.db'),
    tokens: join(root, 'mcp-tokens'),
    logs: join(root, 'logs'),
    cache: join(root, 'cache'),
  };
}

export function expandTilde(path: string, userHome: string): string {
  return /^~(?:$|[\\/])/.test(path) ? userHome + path.slice(1) : path;
}
