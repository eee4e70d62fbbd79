import { join } from 'node:path';
import type { Home } from '../lib/home.js';
import { sha256 } from '../lib/ids.js';

export function serverLogFile(home: Home, server: string): string {
  return join(home.logs, `mcp-${fileName(server)}.log`);
}

export function serverCacheFolder(home: Home, server: string): string {
  return join(home.cache, 'servers', `mcp-${fileName(server)}`);
}

/** The home folder of a confined server. */
export function serverHomeFolder(home: Home, server: string): string {
  return join(home.root, 'mcp-homes', fileName(server));
}

export function serverPackagesFolder(home: Home, server: string): string {
  return join(home.cache, 'packages', fileName(server));
}

/** What a manifest's `${INSTALL_DIR}` stands for. It is the same at each install, so the server keeps its pins. */
export function checkoutFolder(home: Home, server: string): string {
  return join(home.root, 'mcp-installs', fileName(server));
}

/** Differs for each server, also on a disk that ignores letter case. */
function fileName(server: string): string {
  if (/^[a-z0-9_-]{1,64}$/.test(server)) return server;
  return `${server.replace(/[^\w-]/g, '_').slice(0, 64)}.${sha256(server).slice(0, 8)}`;
}
