/** How long input must rest before a question that grants something. Shorter gaps are one run of typing. */
export const GRANT_PAUSE_MS = 500;

export interface Question<T> {
  /** Stays in view while the answer is awaited. */
  readonly label: string;
  /** The answer that a line gives, or why it gives none. */
  read(line: string): { answer: T } | { problem: string };
  /** Whether an answer can allow something. It is then taken with more care, and another line is kept as a message. */
  readonly grants?: boolean;
  /** What is being asked about, shown once, just above the label. */
  readonly details?: string;
  /** Whether Esc in the chat ends the whole turn, and not only the question. */
  readonly escapeInterrupts?: boolean;
}

/**
 * Questions answered by a typed line. A menu would take the keys of someone who is still typing something else,
 * and their Enter would be a yes.
 */
export interface Dialogue {
  /** How an empty line is given, where that is not by Enter. */
  readonly emptyLine?: string;
  show(text: string): void;
  /** Undefined where the user cancels. Rejects when the signal fires. */
  ask<T>(question: Question<T>, signal: AbortSignal): Promise<T | undefined>;
}

export function yesOrNo(label: string): Question<boolean> {
  return {
    label: `${label} (y/n)`,
    grants: true,
    read: (line) =>
      /^(y|yes|n|no)$/i.test(line) ? { answer: /^y/i.test(line) } : { problem: 'That is not an answer. Type y or n.' },
  };
}
