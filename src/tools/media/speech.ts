import { rm } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { readBytesIfPresent } from '../../lib/files.js';
import type { JsonObject } from '../../lib/json.js';
import { makeScratchFolder } from '../../lib/leftovers.js';
import { oneLine } from '../../lib/text.js';
import { serverEnvironment } from '../../sandbox/env.js';
import { runProgram } from '../../sandbox/run.js';
import type { ToolResult } from '../../types/content.js';
import type { CallContext, Plan } from '../../types/tools.js';
import { badArguments, optionalText, requiredText } from '../arguments.js';
import { refuseSecrets } from '../outside/guard.js';
import type { OutsideKit } from '../outside/kit.js';
import { serviceAccess } from '../outside/openai.js';
import { callService } from '../outside/service.js';
import { locate, plainly, revisit } from '../paths.js';
import { redactedResult } from '../results.js';
import { chooseSpeaker } from '../speech/choice.js';
import { keepMedia } from './images.js';

/** `extension` has no dot. */
export type Speech = { text: string; speed: number; instructions?: string; extension: string };

const MAX_CHARS = 4096;
/** The first is the default. */
const ENDPOINT_EXTENSIONS = ['mp3', 'wav', 'ogg', 'opus', 'aac', 'flac'];
const REALTIME_MODEL = /^gpt-realtime/;

export async function planSpeech(args: JsonObject, context: CallContext, kit: OutsideKit): Promise<Plan> {
  const speaker = chooseSpeaker(kit.config(), optionalText(args, 'provider'));
  if (speaker.needs !== undefined)
    throw new PosternError('not_set_up', `That provider is not set up. ${speaker.needs}`);
  const { provider } = speaker;
  const output = optionalText(args, 'output_path');
  const onlyWav = provider === 'system' || REALTIME_MODEL.test(kit.config().settings.media.speech.openai.model);
  const speech = speechOf(args, onlyWav ? ['wav'] : ENDPOINT_EXTENSIONS);
  refuseSecrets(`${speech.text}\n${speech.instructions}`, kit);
  const record = (): Promise<Buffer> =>
    speaker.provider === 'system'
      ? speakHere(speaker.program, speech, context.signal, kit)
      : speakHosted(speech, context.signal, kit);
  const report = (path: string): ToolResult =>
    redactedResult({ success: true, file_path: path, provider }, kit.redactor);
  if (!output) return { actions: [], run: async () => report(await keepMedia(await record(), speech.extension, kit)) };

  if (context.principal.scope.toolsets?.includes('file') === false) {
    throw badArguments('output_path needs the file toolset. Leave it out.');
  }
  const files = await kit.fileKit(context);
  const target = await locate(output, context, files);
  const requireNew = async (): Promise<void> => {
    if (await revisit(target, files)) throw badArguments(`${output} exists already. Choose another output_path.`);
  };
  return {
    actions: [{ kind: 'write', path: target.path, given: target.spelt }],
    executor: files.executor,
    async run() {
      await requireNew();
      const audio = await record();
      await requireNew();
      await plainly(output, files.executor.files.write(target.path, audio));
      return report(target.spelt);
    },
  };
}

function speechOf(args: JsonObject, extensions: readonly string[]): Speech {
  const text = requiredText(args, 'text').trim();
  if (!text || text.length > MAX_CHARS) throw badArguments(`text must have 1 to ${MAX_CHARS} characters.`);
  const output = optionalText(args, 'output_path');
  const extension = extensions.find((known) => !output || extname(output).toLowerCase() === `.${known}`);
  if (!extension) throw badArguments(`output_path must end in .${extensions.join(', .')}.`);
  const speed = typeof args.speed === 'number' && args.speed > 0 ? Math.min(Math.max(args.speed, 0.25), 4) : 1;
  return { text, speed, extension, instructions: optionalText(args, 'instructions') };
}

async function speakHosted(speech: Speech, signal: AbortSignal, kit: OutsideKit): Promise<Buffer> {
  const { settings, env } = kit.config();
  const { openai } = settings.media.speech;
  const access = serviceAccess(openai, 'tts.openai', env);
  if (REALTIME_MODEL.test(openai.model)) {
    const { speakRealtime } = await import('./realtime.js');
    return speakRealtime(speech, { ...access, model: openai.model, voice: openai.voice }, signal, kit);
  }
  const { text: input, speed, instructions, extension } = speech;
  const format = extension === 'ogg' ? 'opus' : extension;
  const body = { model: openai.model, voice: openai.voice, input, speed, instructions, response_format: format };
  const audio = await callService({ ...access, path: '/audio/speech', body }, signal, kit);
  if (/^\s*(?:$|[{<])/.test(audio.toString('latin1', 0, 16))) {
    throw new PosternError('service_failed', `${access.service} sent no audio.`);
  }
  return audio;
}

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
async function speakHere(program: string, speech: Speech, signal: AbortSignal, kit: OutsideKit): Promise<Buffer> {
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
