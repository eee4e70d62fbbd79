import type { Json } from '../../../lib/json.js';
import { asObject } from '../../../lib/json.js';
import type { Exchange } from '../service.js';
import { type Line, notification, type Request } from './messages.js';

export const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];

/** Progress and log messages for one request. Without `logLevel` nothing is logged. */
export function reportsOn(
  { params }: Request,
  line: Line,
  logLevel: Json | undefined,
): Pick<Exchange, 'progress' | 'log'> {
  const { progressToken } = asObject(params._meta);
  const least = LOG_LEVELS.indexOf(String(logLevel));
  return {
    progress({ progress, total, message }) {
      if (progressToken === undefined) return;
      line.send(notification('notifications/progress', { progressToken, progress, total, message }));
    },
    log({ level, logger, data = '' }) {
      if (least < 0 || LOG_LEVELS.indexOf(String(level)) < least) return;
      line.send(notification('notifications/message', { level, logger, data }));
    },
  };
}
