import { Argument, Option } from 'commander';
import type { Register } from '../../command.js';

export const registerCompletion: Register = (program, run) => {
  program
    .command('completion')
    .description('Print the completion script for a shell')
    .addArgument(new Argument('<shell>', 'the shell').choices(['bash', 'zsh', 'fish']))
    // What the scripts call for the names that depend on the config.
    .addOption(new Option('--names <kind>').choices(['servers', 'entries', 'toolsets']).hideHelp())
    .action((shell, flags) =>
      run(async (invocation) => {
        if (flags.names) return (await import('./names.js')).printNames(invocation, flags.names);
        const [{ outline }, { SCRIPTS }] = await Promise.all([import('./outline.js'), import('./scripts.js')]);
        invocation.print(SCRIPTS[shell as keyof typeof SCRIPTS](outline(program)));
      }),
    );
};
