import type { Command } from 'commander';
import type { Run } from '../command.js';
import { registerApprovals } from './approvals/register.js';
import { registerAuth, registerLogin } from './auth/register.js';
import { registerChat } from './chat/register.js';
import { registerCompletion } from './completion/register.js';
import { registerConfig } from './config/register.js';
import { registerCron } from './cron/register.js';
import { registerDashboard } from './dashboard/register.js';
import { registerDoctor } from './doctor/register.js';
import { registerGateway, registerPairing, registerSend } from './gateway/register.js';
import { registerImport } from './import/register.js';
import { registerKanban } from './kanban/register.js';
import { registerServers } from './mcp/register.js';
import { registerScan } from './scan/register.js';
import { registerServe, registerTokens } from './serve/register.js';
import { registerAdd, registerCatalog } from './servers/register.js';
import { registerSessions } from './sessions/register.js';
import { registerStore } from './store/register.js';
import { registerTools } from './tools/register.js';

export function registerCommands(program: Command, run: Run): void {
  registerChat(program, run);
  const mcp = program.command('mcp').description('Add, inspect and call MCP servers');
  for (const register of [registerAdd, registerCatalog, registerServers, registerLogin, registerImport, registerServe])
    register(mcp, run);
  for (const register of [registerSessions, registerApprovals, registerScan, registerAuth, registerTokens])
    register(program, run);
  for (const register of [registerGateway, registerPairing, registerSend]) register(program, run);
  for (const register of [
    registerCron,
    registerKanban,
    registerTools,
    registerConfig,
    registerDashboard,
    registerStore,
    registerDoctor,
    registerCompletion,
  ])
    register(program, run);
}
