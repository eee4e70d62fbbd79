import { sleep } from '../../lib/clock.js';
import { errorCode } from '../../lib/errors.js';
import { asNumber, asText } from '../../lib/json.js';
import type { Account, LoginUi } from './account.js';
import { loginFailed } from './account.js';
import { DEVICE_GRANT } from './client.js';
import {
  type Attempt,
  type FlowOutcome,
  type Grant,
  patienceMs,
  postAsClient,
  requestTokens,
  type TokenAnswer,
  waitForOwner,
} from './grant.js';
import { checkAddress, describeError, isTransient, quote, unavailable } from './http.js';

const DEFAULT_INTERVAL_S = 5;
const SLOW_DOWN_MS = 5_000;
const OUTAGES = ['login_unavailable', 'unreachable'];

/** RFC 8628: the owner enters a short code on any other device, while postern polls. */
export async function deviceFlow(account: Account, attempt: Attempt, ui: LoginUi): Promise<FlowOutcome> {
  const address = asText(attempt.authority.metadata.device_authorization_endpoint);
  if (!address) {
    const next = 'Use --flow browser: you can open the address anywhere and paste the result here.';
    throw loginFailed(account.server, `its login service does not offer the device flow. ${next}`);
  }
  const grant = await attempt.grantFor(undefined);
  const reply = await postAsClient(account, grant, address, { scope: grant.scope, resource: grant.resource });
  const { body, status } = reply;
  if (isTransient(reply)) throw unavailable(account, address, `HTTP ${status}`);
  const deviceCode = asText(body.device_code);
  const userCode = asText(body.user_code);
  const page = asText(body.verification_uri_complete) ?? asText(body.verification_uri) ?? asText(body.verification_url);
  if (!deviceCode || !userCode || !page) {
    return { grant, answer: { error: asText(body.error) ?? '', reason: describeError(account, body, status) } };
  }

  const timeoutMs = Math.min(patienceMs(account), (asNumber(body.expires_in) || Number.POSITIVE_INFINITY) * 1000);
  const intervalMs = Math.max(asNumber(body.interval) ?? DEFAULT_INTERVAL_S, 1) * 1000;
  await ui.show({ kind: 'device', url: checkAddress(account, page).href, code: quote(account, userCode), timeoutMs });
  return waitForOwner<FlowOutcome>(account, ui, {
    timeoutMs,
    arrives: async (signal) => ({ grant, answer: await poll({ ...account, signal }, grant, deviceCode, intervalMs) }),
    readLine: (line) => (line.trim().toLowerCase() === 'skip' ? 'skipped' : undefined),
  });
}

async function poll(account: Account, grant: Grant, deviceCode: string, firstIntervalMs: number): Promise<TokenAnswer> {
  for (let intervalMs = firstIntervalMs; ; ) {
    await sleep(intervalMs, account.signal, account.clock);
    try {
      const answer = await requestTokens(account, grant, { grant_type: DEVICE_GRANT, device_code: deviceCode });
      if ('tokens' in answer) return answer;
      if (answer.error === 'slow_down') intervalMs += SLOW_DOWN_MS;
      else if (answer.error !== 'authorization_pending') return answer;
    } catch (error) {
      if (!OUTAGES.includes(errorCode(error) ?? '')) throw error;
      intervalMs += SLOW_DOWN_MS;
    }
  }
}
