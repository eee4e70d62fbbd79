import { PosternError } from '../lib/errors.js';

/** The text of a response, which is refused as soon as it passes `maxBytes`. */
export async function boundedText(response: Response, maxBytes: number): Promise<string> {
  return (await boundedBytes(response, maxBytes, 'the answer is too large')).toString();
}

export async function boundedBytes(response: Response, maxBytes: number, refusal: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw new PosternError('reply_too_large', refusal);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
