/**
 * A failure that a person can act on. `code` is for programs: branch on it, never on the wording.
 * The message names the cause and the next step. The code `usage` exits with 2, any other with 1.
 */
export class PosternError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = 'PosternError';
    this.code = code;
  }
}

/** The `code` of our own errors and of Node's (`ENOENT`). */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export const DISK_FULL = 'the disk is full. Free some space and try again';

export function errorMessage(error: unknown): string {
  // Node also says ENOSPC when the system has no file watchers left.
  const isFull = ['ENOSPC', 'EDQUOT'].includes(errorCode(error) ?? '') && !/watchers/.test(String(error));
  if (isFull && !(error instanceof PosternError)) return `${DISK_FULL}.`;
  return error instanceof Error ? error.message : String(error);
}
