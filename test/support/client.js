import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';
import { bin } from './postern.js';

/** The official SDK's client, connected to a user's `postern mcp serve` and closed with the test. */
export async function clientOf({ env, work }, ...flags) {
  const client = new Client({ name: 'test', version: '1' });
  const args = [bin, 'mcp', 'serve', ...flags];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, cwd: work, stderr: 'ignore' }));
  onTestFinished(() => client.close());
  return client;
}
