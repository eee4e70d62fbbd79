import { runProgram } from './program.js';

export async function main(args: readonly string[]): Promise<void> {
  const exitCode = await runProgram(args);
  // Leave at once, so that no idle socket or timer holds the shell, but not before the pipes have taken everything.
  const streams = [process.stdout, process.stderr];
  await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write('', flushed))));
  process.exit(exitCode);
}
