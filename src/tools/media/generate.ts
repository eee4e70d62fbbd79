// image_generate.
import { PosternError } from '../../lib/errors.js';
import { asObjects, asText } from '../../lib/json.js';
import type { Plan } from '../../types/tools.js';
import type { ToolContext } from '../context.js';
import { type ArgsOf, badArguments } from '../define.js';
import { download, refuseSecrets, webAddress } from '../outside/guard.js';
import { callService, replyObject } from '../outside/service.js';
import { redactedResult } from '../results.js';
import { asImage, type Image, keepMedia, planImage } from './images.js';
import type { imageGenerate } from './index.js';
import { serviceAccess } from './services.js';

type Args = ArgsOf<typeof imageGenerate>;

type Order = { prompt: string; size: string };

const SIZES: Readonly<Record<string, string>> = { landscape: '1536x1024', square: '1024x1024', portrait: '1024x1536' };
const MAX_INPUTS = 16;

export async function planGenerate(args: Args, context: ToolContext): Promise<Plan> {
  const { prompt, image_url: first = '', reference_image_urls: others = [] } = args;
  refuseSecrets(prompt, context);
  const sources = [first, ...others].filter(Boolean);
  if (sources.length > MAX_INPUTS) throw badArguments(`Give ${MAX_INPUTS} images at most.`);
  const inputs = await Promise.all(sources.map((source) => planImage(source, context)));
  // An edit keeps the shape of its image.
  const shape = args.aspect_ratio ?? (inputs.length > 0 ? '' : 'landscape');
  return {
    actions: [
      ...inputs.flatMap(({ actions }) => actions),
      { kind: 'flow', verb: 'send', target: 'the image service', text: prompt },
    ],
    executor: inputs.find(({ executor }) => executor)?.executor,
    async run() {
      const images = await Promise.all(inputs.map(({ load }) => load()));
      const drawn = await draw({ prompt, size: SIZES[shape] ?? 'auto' }, images, context);
      return redactedResult(
        { success: true, image: await keepMedia(drawn.bytes, extensionOf(drawn), context) },
        context.redactor,
      );
    },
  };
}

async function draw(order: Order, inputs: readonly Image[], context: ToolContext): Promise<Image> {
  const { settings, env } = context.config();
  const access = serviceAccess(settings.media.image, 'image_gen.openai', env);
  const fields = { ...order, model: settings.media.image.model };
  const request =
    inputs.length > 0
      ? { path: '/images/edits', body: formOf(fields, inputs) }
      : { path: '/images/generations', body: fields };
  const { data } = replyObject(await callService({ ...access, ...request }, context), access.service);
  const [first = {}] = asObjects(data);
  const [encoded, url] = [asText(first.b64_json), asText(first.url)];
  if (encoded) return asImage(Buffer.from(encoded, 'base64'), 'The reply');
  if (url) return asImage((await download(webAddress(url, context), 'image/*', context)).bytes, 'The reply');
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
