import { PosternError } from '../../lib/errors.js';
import { asObjects, type JsonObject } from '../../lib/json.js';
import type { CallContext, Plan } from '../../types/tools.js';
import { badArguments, optionalText, requiredText } from '../arguments.js';
import { download, refuseSecrets, webAddress } from '../outside/guard.js';
import type { OutsideKit } from '../outside/kit.js';
import { serviceAccess } from '../outside/openai.js';
import { callService, replyObject } from '../outside/service.js';
import { redactedResult } from '../results.js';
import { asImage, type Image, keepMedia, planImage } from './images.js';

type Order = { prompt: string; size: string };

const SIZES: Readonly<Record<string, string>> = { landscape: '1536x1024', square: '1024x1024', portrait: '1024x1536' };
const MAX_INPUTS = 16;

export async function planGenerate(args: JsonObject, context: CallContext, kit: OutsideKit): Promise<Plan> {
  const prompt = requiredText(args, 'prompt').trim();
  if (!prompt) throw badArguments('prompt is empty.');
  refuseSecrets(prompt, kit);
  const sources = [args.image_url, args.reference_image_urls].flat().filter(Boolean).map(String);
  if (sources.length > MAX_INPUTS) throw badArguments(`Give ${MAX_INPUTS} images at most.`);
  const inputs = await Promise.all(sources.map((source) => planImage(source, context, kit)));
  // An edit keeps the shape of its image.
  const shape = optionalText(args, 'aspect_ratio') ?? (inputs.length > 0 ? '' : 'landscape');
  return {
    actions: inputs.flatMap(({ actions }) => actions),
    executor: inputs.find(({ executor }) => executor)?.executor,
    async run() {
      const images = await Promise.all(inputs.map(({ load }) => load()));
      const drawn = await draw({ prompt, size: SIZES[shape] ?? 'auto' }, images, context.signal, kit);
      return redactedResult(
        { success: true, image: await keepMedia(drawn.bytes, extensionOf(drawn), kit) },
        kit.redactor,
      );
    },
  };
}

async function draw(order: Order, inputs: readonly Image[], signal: AbortSignal, kit: OutsideKit): Promise<Image> {
  const { settings, env } = kit.config();
  const access = serviceAccess(settings.media.image, 'image_gen.openai', env);
  const fields = { ...order, model: settings.media.image.model };
  const request =
    inputs.length > 0
      ? { path: '/images/edits', body: formOf(fields, inputs) }
      : { path: '/images/generations', body: fields };
  const { data } = replyObject(await callService({ ...access, ...request }, signal, kit), access.service);
  const [first = {}] = asObjects(data);
  const [encoded, url] = [optionalText(first, 'b64_json'), optionalText(first, 'url')];
  if (encoded) return asImage(Buffer.from(encoded, 'base64'), 'The reply');
  if (url) return asImage((await download(webAddress(url, kit), 'image/*', signal, kit)).bytes, 'The reply');
  throw new PosternError('service_failed', `${access.service} sent no image. Try another prompt.`);
}

function formOf(fields: Record<string, string>, images: readonly Image[]): FormData {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  for (const [at, image] of images.entries()) {
    form.append('image[]', new Blob([image.bytes], { type: image.mimeType }), `${at}.${extensionOf(image)}`);
  }
  return form;
}

function extensionOf({ mimeType }: Image): string {
  return mimeType.replace('image/', '');
}
