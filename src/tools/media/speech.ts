// text_to_speech, by a service or the system's voice.
import { rm } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { readBytesIfPresent } from '../../lib/files.js';
import { makeScratchFolder } from '../../lib/leftovers.js';
import { oneLine } from '../../lib/text.js';
import { serverEnvironment } from '../../sandbox/env.js';
import { runProgram } from '../../sandbox/run.js';
import type { ToolResult } from '../../types/content.js';
import type { Action, Plan } from '../../types/tools.js';
import { onBackend } from '../backend.js';
import type { ToolContext } from '../context.js';
import { type ArgsOf, badArguments } from '../define.js';
import { refuseSecrets } from '../outside/guard.js';
import { callService } from '../outside/service.js';
import { locate, plainly, revisit } from '../paths.js';
import { redactedResult } from '../results.js';
import { keepMedia } from './images.js';
import type { textToSpeech } from './index.js';
import { chooseSpeaker, serviceAccess } from './services.js';

type Args = ArgsOf<typeof textToSpeech>;

/** `extension` has no dot. */
export type Speech = { text: string; speed: number; instructions?: string; extension: string };

/** The first is the default. */
const ENDPOINT_EXTENSIONS = ['mp3', 'wav', 'ogg', 'opus', 'aac', 'flac'];
const REALTIME_MODEL = /^gpt-realtime/;

export async function planSpeech(args: Args, context: ToolContext): Promise<Plan> {
  const speaker = chooseSpeaker(context.config(), args.provider);
  if (speaker.needs !== undefined)
    throw new PosternError('not_set_up', `That provider is not set up. ${speaker.needs}`);
  const { provider } = speaker;
  const output = args.output_path;
  const onlyWav = provider === 'system' || REALTIME_MODEL.test(context.config().settings.media.speech.openai.model);
  const speech = speechOf(args, onlyWav ? ['wav'] : ENDPOINT_EXTENSIONS);
  refuseSecrets(`${speech.text}\n${speech.instructions}`, context);
  const record = (): Promise<Buffer> =>
    speaker.provider === 'system' ? speakHere(speaker.program, speech, context) : speakHosted(speech, context);
  const report = (path: string): ToolResult =>
    redactedResult({ success: true, file_path: path, provider }, context.redactor);
  const text = [speech.text, speech.instructions].filter(Boolean).join('\n');
  const sending: Action[] =
    provider === 'system' ? [] : [{ kind: 'flow', verb: 'send', target: 'the speech service', text }];
  if (!output)
    return { actions: sending, run: async () => report(await keepMedia(await record(), speech.extension, context)) };

  if (context.principal.scope.toolsets?.includes('file') === false) {
    throw badArguments('output_path needs the file toolset. Leave it out.');
  }
  return onBackend(output, context, async (_output, backend): Promise<Plan> => {
    const target = await locate(output, backend);
    const requireNew = async (): Promise<void> => {
      if (await revisit(target, backend)) throw badArguments(`${output} exists already. Choose another output_path.`);
    };
    return {
      actions: [{ kind: 'write', path: target.path, given: target.spelt }, ...sending],
      async run() {
        await requireNew();
        const audio = await record();
        await requireNew();
        await plainly(output, backend.executor.files.write(target.path, audio));
        return report(target.spelt);
      },
    };
  });
}

function speechOf(args: Args, extensions: readonly string[]): Speech {
  const { text, output_path: output, instructions } = args;
  const extension = extensions.find((known) => !output || extname(output).toLowerCase() === `.${known}`);
  if (!extension) throw badArguments(`output_path must end in .${extensions.join(', .')}.`);
  const speed = args.speed && args.speed > 0 ? Math.min(Math.max(args.speed, 0.25), 4) : 1;
  return { text, speed, extension, instructions };
}

async function speakHosted(speech: Speech, context: ToolContext): Promise<Buffer> {
  const { settings, env } = context.config();
  const { openai } = settings.media.speech;
  const access = serviceAccess(openai, 'tts.openai', env);
  if (REALTIME_MODEL.test(openai.model)) {
    const { speakRealtime } = await import('./realtime.js');
    return speakRealtime(speech, { ...access, model: openai.model, voice: openai.voice }, context);
  }
  const { text: input, speed, instructions, extension } = speech;
  const format = extension === 'ogg' ? 'opus' : extension;
  const body = { model: openai.model, voice: openai.voice, input, speed, instructions, response_format: format };
  const audio = await callService({ ...access, path: '/audio/speech', body }, context);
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
async function speakHere(program: string, speech: Speech, context: ToolContext): Promise<Buffer> {
  const { settings, env } = context.config();
  const { args, variables } = invocation(speech.speed, settings.media.speech.systemVoice);
  const cwd = await makeScratchFolder();
  try {
    const request = { command: program, args, env: { ...serverEnvironment(env), ...variables }, cwd };
    const run = await runProgram(context.local, request, {
      timeoutMs: TIMEOUT_MS,
      signal: context.signal,
      input: speech.text,
    });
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
