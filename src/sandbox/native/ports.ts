// Makes the ports on which commands listen answer on this machine's loopback too.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type Server, type Socket } from 'node:net';
import { errorCode } from '../../lib/errors.js';
import { createQueue } from '../../lib/queue.js';

export interface PortOptions {
  /** The ports that commands listen on. */
  listening(): Promise<number[]>;
  /** A connection to one of them. */
  dial(port: number): Promise<Socket | undefined>;
  onTaken(port: number): void;
}

export interface PublishedPorts {
  /** Gives those that answer now. */
  update(): Promise<number[]>;
  close(): Promise<void>;
}

const MAX_PORTS = 64;
const MAX_CONNECTIONS = 128;

export function publishPorts({ listening, dial, onTaken }: PortOptions): PublishedPorts {
  const published = new Map<number, Server[]>();
  const taken = new Set<number>();
  const inTurn = createQueue();
  let isClosed = false;

  /** On both addresses or neither, so that a command cannot take over `localhost` for a service that has only one. */
  async function publish(port: number): Promise<void> {
    const servers: Server[] = [];
    for (const host of ['127.0.0.1', '::1']) {
      const server = createServer({ allowHalfOpen: true, noDelay: true }, async (near) => {
        near.on('error', () => {}).unref();
        joinSockets(near, await dial(port).catch(() => undefined));
      });
      server.maxConnections = MAX_CONNECTIONS;
      try {
        await once(server.listen({ host, port }).unref(), 'listening');
        servers.push(server.on('error', () => {}));
      } catch (error) {
        if (host === '::1' && errorCode(error) !== 'EADDRINUSE') break;
        for (const each of servers) each.close();
        if (!taken.has(port)) onTaken(port);
        return void taken.add(port);
      }
    }
    published.set(port, servers);
  }

  const update = (): Promise<number[]> =>
    inTurn(async () => {
      const wanted = isClosed ? [] : (await listening()).slice(0, MAX_PORTS);
      for (const port of [...published.keys(), ...taken].filter((each) => !wanted.includes(each))) {
        for (const server of published.get(port) ?? []) server.close();
        published.delete(port);
        taken.delete(port);
      }
      for (const port of wanted) if (!published.has(port)) await publish(port);
      return [...published.keys()];
    });

  return {
    update,
    async close() {
      isClosed = true;
      await update();
    },
  };
}

/** The TCP ports that are listened on in the network of a process, lowest first. */
export async function listeningPorts(pid: number): Promise<number[]> {
  const read = (table: string): Promise<string> => readFile(`/proc/${pid}/net/${table}`, 'latin1').catch(() => '');
  const rows = (await Promise.all(['tcp', 'tcp6'].map(read))).join('\n').matchAll(/^ *\d+: \w+:(\w+) \w+:\w+ 0A /gm);
  return [...new Set([...rows].map(([, port = '']) => Number.parseInt(port, 16)))].sort((a, b) => a - b);
}

export function joinSockets(near: Socket, far: Socket | undefined): void {
  if (!far || near.destroyed) {
    near.destroy();
    far?.destroy();
    return;
  }
  near.on('error', () => far.destroy()).once('close', () => far.destroySoon());
  far.on('error', () => near.destroy()).once('close', () => near.destroySoon());
  near.pipe(far).pipe(near);
}
