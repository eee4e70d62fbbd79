import type { Register } from '../../command.js';

export const registerDoctor: Register = (program, run) => {
  program
    .command('doctor')
    .description('Check the config, file rights, model, servers, logins and sandbox, with a fix for each finding')
    .option('--offline', 'start no server, and send the model nothing')
    .option('--json', 'print one JSON object')
    .action((flags) => run(async (invocation) => (await import('./doctor.js')).doctor(invocation, flags)));
};
