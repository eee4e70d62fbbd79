import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { readBytesIfPresent } from '../../lib/files.js';
import { makeScratchFolder } from '../../lib/leftovers.js';
import { oneLine } from '../../lib/text.js';
import { serverEnvironment } from '../../sandbox/env.js';
import { runProgram } from '../../sandbox/run.js';
import type { OutsideKit } from '../outside/kit.js';
import type { Speech } from './speak.js';

const TIMEOUT_MS = 60_000;
const WORDS_A_MINUTE = 175;
const FILE = 'speech.wav';
const WINDOWS_SCRIPT = [
  'Add-Type -AssemblyName System.Speech',
  '$s = New-Object System.Speech.Synthesis.SpeechSynthesizer',
  'if ($env:POSTERN_VOICE) { $s.SelectVoice($env:POSTERN_VOICE) }',
  '$s.Rate = [int]$env:POSTERN_RATE',
  `$s.SetOutputToWaveFile((Join-Path $PWD '${FILE}'))`,
  '$s.Speak((New-Object IO.StreamReader([Console]::OpenStandardInput())).ReadToEnd())',
  '$s.Dispose()',
].join('; ');

/** The text goes in by stdin, so that it is never read as an option or a command. */
export async function speakHere(
  program: string,
  speech: Speech,
  signal: AbortSignal,
  kit: OutsideKit,
): Promise<Buffer> {
  const { settings, env } = kit.config();
  const { args, variables } = invocation(speech.speed, settings.media.speech.systemVoice);
  const cwd = await makeScratchFolder();
  try {
    const request = { command: program, args, env: { ...serverEnvironment(env), ...variables }, cwd };
    const run = await runProgram(kit.executor, request, { timeoutMs: TIMEOUT_MS, signal, input: speech.text });
    const audio = await readBytesIfPresent(join(cwd, FILE));
    if (run.code === 0 && audio?.length) return audio;
    const reason = run.timedOut ? 'it took too long' : oneLine(run.stderr, 300) || 'it wrote no audio';
    throw new PosternError('speech_failed', `${program} failed (${reason}). Check tts.system.voice.`);
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

function invocation(speed: number, voice: string | undefined): { args: string[]; variables?: Record<string, string> } {
  if (process.platform === 'win32') {
    // From -10 to 10, for a third of the speed to three times it.
    const rate = Math.max(-10, Math.min(10, Math.round((10 * Math.log(speed)) / Math.log(3))));
    const variables = { POSTERN_RATE: String(rate), POSTERN_VOICE: voice ?? '' };
    return { args: ['-NoProfile', '-NonInteractive', '-Command', WINDOWS_SCRIPT], variables };
  }
  const rate = String(Math.round(WORDS_A_MINUTE * speed));
  const args =
    process.platform === 'darwin'
      ? ['-o', FILE, '--data-format=LEI16@22050', '-r', rate]
      : ['--stdin', '-w', FILE, '-s', rate];
  return { args: voice ? [...args, '-v', voice] : args };
}
