import { mapStrings } from '../lib/json.js';
import { hasTagText } from '../policy/text/hidden.js';
import { contentText, type ToolResult } from '../types/content.js';
import type { CallContext } from '../types/tools.js';

/** Marks the turn if what the model is shown reads like an injection, or if the raw result hid text from a reader. */
export async function watchForInjection(
  subject: string,
  { raw, shown }: { raw: ToolResult; shown: ToolResult },
  { turn, emit }: Pick<CallContext, 'turn' | 'emit'>,
): Promise<void> {
  if (turn.suspicious) return;
  const { looksLikeInjection } = await import('../policy/text/scan.js');
  if (!textsOf(raw).some(hasTagText) && !looksLikeInjection(textsOf(shown).join('\n'))) return;
  turn.suspicious = true;
  const text = `${subject} looks like a prompt injection. Standing grants are ignored for the rest of this turn.`;
  emit({ type: 'notice', level: 'warning', text });
}

function textsOf({ content, structuredContent = {} }: ToolResult): string[] {
  const texts = [contentText(content)];
  mapStrings(structuredContent, (text) => {
    texts.push(text);
    return text;
  });
  return texts;
}
