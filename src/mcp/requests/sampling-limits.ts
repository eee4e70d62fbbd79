import type { SamplingSettings } from '../../config/settings.js';
import type { Clock } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import { counted } from '../../lib/text.js';
import { type ModelRequest, type Reply, replyCalls } from '../../types/model.js';

const WINDOW_MS = 60_000;

/** One server's rate and its rounds of tool use. Each method throws a refusal at its limit. */
interface Limits {
  admit(request: ModelRequest): void;
  countToolRound(reply: Reply): void;
}

export function keepLimits(sampling: SamplingSettings, clock: Clock): Limits {
  let admitted: number[] = [];
  let toolRounds = 0;
  return {
    admit(request) {
      if (request.tools.length > 0 && sampling.maxToolRounds === 0) throw refusal('tools are off (max_tool_rounds: 0)');
      admitted = admitted.filter((at) => at > clock.now() - WINDOW_MS);
      if (admitted.length >= sampling.maxPerMinute)
        throw refusal(`the rate limit is ${sampling.maxPerMinute} a minute (max_rpm)`);
      admitted.push(clock.now());
    },
    countToolRound(reply) {
      toolRounds = replyCalls(reply.message).length > 0 ? toolRounds + 1 : 0;
      if (toolRounds <= sampling.maxToolRounds) return;
      toolRounds = 0;
      throw refusal(`the limit is ${counted(sampling.maxToolRounds, 'tool round')} in a row (max_tool_rounds)`);
    },
  };
}

export function refusal(reason: string): PosternError {
  return new PosternError('sampling_refused', `Sampling refused: ${reason}.`);
}
