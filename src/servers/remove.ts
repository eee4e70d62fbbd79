import { rm } from 'node:fs/promises';
import { editConfig, sharedRefusal } from '../config/edit.js';
import { openSavedLogin } from '../credentials/tokens.js';
import type { Host } from '../host.js';
import { serverHomeFolder, serverPackagesFolder } from '../mcp/paths.js';
import { settingsRecordOf } from '../mcp/reach/settings-files.js';
import { recordOf } from '../mcp/reach/twins.js';
import { removeCheckout } from './checkout.js';
import { logout } from './login.js';
import { entryPath, requireServer, variablesOnlyFor } from './saved.js';

/** Removes a server with its login, pins, grants, cache and checkout. Its log stays, and so do the variables named. */
export async function removeServer(host: Host, name: string): Promise<{ unusedVariables: string[] }> {
  const [shared] = requireServer(host, name).tools.shared ?? [];
  if (shared)
    throw sharedRefusal(
      `${name} is defined`,
      shared.file,
      `Remove it there, or for this machine run: postern mcp disable ${name}`,
    );
  const unusedVariables = await variablesOnlyFor(host, name);
  await editConfig(host.home.configFile, (draft) => draft.delete(entryPath(name)));
  // Before the reload, since only a server that the host still knows can have its login revoked.
  await logout(host, name);
  await host.reload();
  await forgetServer(host, name);
  await removeCheckout(host.home, name);
  return { unusedVariables };
}

/** Leaves nothing that a later server of this name could inherit. */
export async function forgetServer(
  { home, redactor, servers, store }: Pick<Host, 'home' | 'redactor' | 'servers' | 'store'>,
  name: string,
): Promise<void> {
  await servers.forget(name);
  const ownHome = serverHomeFolder(home, name);
  for (const folder of [ownHome, recordOf(ownHome), settingsRecordOf(ownHome), serverPackagesFolder(home, name)]) {
    await rm(folder, { recursive: true, force: true });
  }
  await openSavedLogin({ home, redactor, store }, name).remove();
  for (const grant of await store.grants.list()) if (grant.server === name) await store.grants.revoke(grant.id);
}
