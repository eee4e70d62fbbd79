import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import { oneLine, stripEscapes } from '../../lib/text.js';
import type { ToolResult } from '../../types/content.js';
import type { CallContext } from '../../types/tools.js';
import { requiredText } from '../arguments.js';
import { keepMedia } from '../media/images.js';
import { analyze } from '../media/vision.js';
import { refuseSecrets, webAddress } from '../outside/guard.js';
import type { OutsideKit } from '../outside/kit.js';
import { withDeadline } from '../outside/service.js';
import { redactedResult } from '../results.js';
import type { ToolWorker } from '../source.js';
import type { Session } from './sessions.js';
import { Sessions } from './sessions.js';
import { screenshot } from './snapshot.js';
import { COMMANDS, navigate } from './steps.js';

type Call = { context: CallContext; kit: OutsideKit; sessions: Sessions };

/** Playwright's own limit is a little shorter than ours, since it says more and leaves the page usable. */
const SOFT_SHARE = 0.9;
const MAX_REFUSALS = 5;

export function browserWorker(kit: OutsideKit): ToolWorker {
  const sessions = new Sessions(kit);
  return {
    plan: async (name, args, context) => ({ actions: [], run: () => run(name, args, { context, kit, sessions }) }),
    close: () => sessions.close(),
  };
}

async function run(name: string, args: JsonObject, call: Call): Promise<ToolResult> {
  const { context, kit, sessions } = call;
  refuseSecrets(Object.values(args).join('\n'), kit);
  const url = name === 'browser_navigate' ? webAddress(requiredText(args, 'url'), kit) : undefined;
  if (!url && !sessions.has(keyOf(context))) {
    throw new PosternError('no_page', 'No page is open, or it was closed while idle. Start with browser_navigate.');
  }
  if (name === 'browser_vision') {
    const question = requiredText(args, 'question');
    const bytes = await inSession(call, (session) => screenshot(session.page(), args.annotate === true));
    const fields = { screenshot_path: await keepMedia(bytes, 'png', kit) };
    return analyze({ image: { bytes, mimeType: 'image/png' }, question, fields }, context, kit);
  }
  return inSession(call, async (session) => {
    const fields = await (url ? navigate(session, url) : COMMANDS[name]?.(session, args));
    const refusals = session.failures.splice(0).filter(({ error }) => error.code === 'address_refused');
    const refused = [...new Set(refusals.map(({ error }) => error.message))].slice(0, MAX_REFUSALS);
    return redactedResult(
      { success: true, ...fields, ...(refused.length > 0 && { refused_requests: refused }) },
      kit.redactor,
    );
  });
}

/** A command that is cancelled or stuck ends the session, so that it cannot take effect later. */
function inSession<T>({ context, kit, sessions }: Call, work: (session: Session) => Promise<T>): Promise<T> {
  const { commandMs } = kit.config().settings.browser;
  const limit = { what: 'The page', ms: commandMs, setting: 'browser.command_timeout' };
  return sessions.use(keyOf(context), async (session) => {
    try {
      context.signal.throwIfAborted();
      const browsing = session.page().context();
      browsing.setDefaultTimeout(commandMs * SOFT_SHARE);
      return await withDeadline(limit, context.signal, kit.clock, () => work(session));
    } catch (error) {
      const isOver =
        ['timeout', 'browser_gone'].includes(errorCode(error) ?? '') || /crashed/.test(errorMessage(error));
      if (isOver || context.signal.aborted) sessions.end(keyOf(context));
      throw error instanceof PosternError ? error : inPlainWords(error);
    }
  });
}

function keyOf({ principal, conversationId, subAgentId }: CallContext): string {
  return `${principal.id}\n${subAgentId ?? conversationId}`;
}

/** Playwright's messages start with its own method's name and end with a long log, of which one line can matter. */
function inPlainWords(cause: unknown): PosternError {
  const [first = '', ...log] = stripEscapes(errorMessage(cause)).split('\n');
  const why = log.findLast((line) => /intercepts pointer|element is not/.test(line)) ?? '';
  return new PosternError('browser_failed', oneLine(`${first.replace(/^\w+\.\w+: /, '')} ${why}`, 500), { cause });
}
