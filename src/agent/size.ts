import type { Content } from '../types/content.js';
import type { Message } from '../types/model.js';

const IMAGE_TOKENS = 1_500;

/** A guess that errs high: four bytes a token holds for English, and a Chinese character is three bytes. */
export function textTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 3.5);
}

export function messageTokens(message: Message): number {
  if (message.role === 'user') return contentTokens(message.content);
  if (message.role === 'assistant') {
    return sum(message.parts.map((part) => textTokens(part.type === 'call' ? part.name + part.arguments : part.text)));
  }
  const { content, structuredContent } = message.result;
  const hasMedia = content.some(({ type }) => type === 'image' || type === 'audio');
  const structured = structuredContent && !hasMedia ? textTokens(JSON.stringify(structuredContent)) : 0;
  return 20 + Math.max(contentTokens(content), structured);
}

function contentTokens(content: readonly Content[]): number {
  return sum(
    content.map((block) => {
      if (block.type === 'text') return textTokens(block.text);
      if (block.type === 'resource' && block.resource.text !== undefined) return textTokens(block.resource.text);
      return block.type === 'resource_link' ? 50 : IMAGE_TOKENS;
    }),
  );
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
