import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Log, Redactor } from './runtime.js';
import { printable } from './text.js';

const ROTATE_AT_BYTES = 5 * 1024 * 1024;

/** Appends redacted text to a private file, keeping one older file beside it. A log that cannot be written is skipped. */
export function openLogFile(path: string, redactor: Redactor): (text: string) => void {
  return (text) => {
    try {
      // Read anew each time: other processes write to this file, and rotate it, too.
      const size = statSync(path, { throwIfNoEntry: false })?.size;
      if (size === undefined) mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      else if (size > ROTATE_AT_BYTES) renameSync(path, `${path}.1`);
      appendFileSync(path, redactor.redact(printable(text)), { mode: 0o600 });
    } catch {
      // There is nowhere left to say so.
    }
  };
}

export function openLog(path: string, redactor: Redactor): Log {
  const write = openLogFile(path, redactor);
  return (level, text) => write(`${new Date().toISOString()} ${level} ${text.replaceAll('\n', '\n  ')}\n`);
}
