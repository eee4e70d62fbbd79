import { InvalidArgumentError } from 'commander';
import type { Register } from '../../command.js';

export const registerDashboard: Register = (program, run) => {
  program
    .command('dashboard')
    .description('Serve a local web page for servers, the catalog, approvals and activity')
    .option('--port <port>', 'listen on this port of 127.0.0.1 (default: any free one)', portNumber)
    .option('--open', 'open the link in your browser')
    .action((flags) => run(async (invocation) => (await import('./dashboard.js')).dashboard(invocation, flags)));
};

function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
}
