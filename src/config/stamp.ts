import { stat } from 'node:fs/promises';

/** Differs once a file is written, replaced, removed, or reached through a link that leads elsewhere. */
export async function stampOf(file: string): Promise<string> {
  const facts = await stat(file).catch(() => undefined);
  return facts ? [facts.dev, facts.ino, facts.size, facts.mtimeMs, facts.ctimeMs].join() : '';
}
