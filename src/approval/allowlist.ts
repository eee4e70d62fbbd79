// `command_allowlist`, as the gate reads and extends it.
import type { Config } from '../config/load.js';
import type { Home } from '../lib/home.js';
import type { GateOptions } from './gate.js';

/** `read` gives what the files say now. If they cannot be read, nothing is allowed. */
export function allowlistIn(
  home: Home,
  read: () => Promise<Config>,
): Pick<GateOptions, 'allowlist' | 'addToAllowlist'> {
  return {
    allowlist: () =>
      read().then(
        (config) => config.settings.commandAllowlist,
        () => [],
      ),
    async addToAllowlist(entries) {
      const { editConfig } = await import('../config/edit.js');
      await editConfig(
        home.configFile,
        (draft) => {
          for (const entry of entries) draft.append(['command_allowlist'], entry);
        },
        home.userHome,
      );
    },
  };
}
