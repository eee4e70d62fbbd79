import { oneLine, visible } from '../../lib/text.js';
import type { Clarification } from '../../types/prompter.js';
import type { Dialogue } from './dialogue.js';
import { quoted } from './request.js';

/** The model's own question. It is quoted, so that it cannot pass for an approval request. */
export async function askClarification(
  dialogue: Dialogue,
  { question, choices }: Clarification,
  signal: AbortSignal,
): Promise<string | undefined> {
  const numbered = choices.map((choice, at) => `${at + 1}. ${oneLine(visible(choice), 300)}`);
  dialogue.show(`The agent asks:\n${quoted([question, ...numbered].join('\n'))}`);
  const label = choices.length > 0 ? 'A number, or your own answer:' : 'Your answer:';
  const read = (line: string): { answer: string } => {
    const picked = /^\d+(\s*,\s*\d+)*$/.test(line) ? line.split(',').map((number) => choices[Number(number) - 1]) : [];
    return { answer: picked.length > 0 && picked.every(Boolean) ? picked.join('; ') : line };
  };
  return (await dialogue.ask({ label, read }, signal)) || undefined;
}
