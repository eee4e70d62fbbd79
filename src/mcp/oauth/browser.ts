import { randomBytes } from 'node:crypto';
import { startAuthorization, validateAuthorizationResponseIssuer } from '@modelcontextprotocol/client';
import { errorMessage } from '../../lib/errors.js';
import { asText, asTexts } from '../../lib/json.js';
import { loginFailed } from './account.js';
import type { Authority } from './discovery.js';
import { type Attempt, type FlowOutcome, type Grant, requestTokens } from './grant.js';
import { checkAddress, describeError, quote } from './http.js';
import { listen } from './listener.js';
import { parsePasted } from './redirect.js';
import type { Account, LoginUi } from './types.js';
import { patienceMs, waitForOwner } from './wait.js';

/** The authorization code flow with PKCE: one address, answered on loopback or by pasting. */
export async function browserFlow(account: Account, attempt: Attempt, ui: LoginUi): Promise<FlowOutcome> {
  const state = randomBytes(24).toString('base64url');
  const listener = await listen(account, state, attempt.storedRedirectUri);
  try {
    const { redirectUri, port } = listener;
    const grant = await attempt.grantFor(redirectUri);
    const { url, verifier } = await authorizationRequest(account, grant, redirectUri, state);
    const timeoutMs = patienceMs(account);
    await ui.show({ kind: 'browser', url, redirectUri, port, timeoutMs });
    const answer = await waitForOwner<URLSearchParams | 'skipped'>(account, ui, {
      timeoutMs,
      arrives: () => listener.answer,
      readLine(line) {
        const pasted = parsePasted(line, state);
        if (pasted.kind === 'unusable') ui.tell(pasted.why);
        if (pasted.kind === 'skip') return 'skipped';
        return pasted.kind === 'redirect' ? pasted.parameters : undefined;
      },
    });
    if (answer === 'skipped') return answer;

    checkIssuer(account, grant.authority, answer);
    const code = answer.get('code');
    const error = answer.get('error');
    if (error || !code) {
      return { grant, answer: { error: error ?? '', reason: describeError(account, Object.fromEntries(answer)) } };
    }
    account.redactor.add(code);
    const form = { grant_type: 'authorization_code', code, code_verifier: verifier, redirect_uri: redirectUri };
    return { grant, answer: await requestTokens(account, grant, form) };
  } finally {
    listener.close();
  }
}

async function authorizationRequest(
  account: Account,
  { authority, client, scope, resource }: Grant,
  redirectUrl: string,
  state: string,
): Promise<{ url: string; verifier: string }> {
  const { issuer, tokenEndpoint, metadata } = authority;
  const address = asText(metadata.authorization_endpoint);
  if (!address) throw loginFailed(account.server, 'its login service has no login page. Try another oauth.flow.');
  checkAddress(account, tokenEndpoint);
  const methods = asTexts(metadata.code_challenge_methods_supported);
  const { authorizationUrl, codeVerifier } = await startAuthorization(issuer, {
    metadata: {
      issuer,
      authorization_endpoint: checkAddress(account, address).href,
      token_endpoint: tokenEndpoint,
      response_types_supported: ['code'],
      code_challenge_methods_supported: methods.length > 0 ? methods : undefined,
    },
    clientInformation: { client_id: client.id },
    redirectUrl,
    scope,
    state,
    resource,
  }).catch((error: unknown) => {
    throw loginFailed(account.server, `${errorMessage(error)}. Tell whoever runs the server.`, error);
  });
  account.redactor.add(codeVerifier);
  return { url: authorizationUrl.href, verifier: codeVerifier };
}

/** RFC 9207. Nothing in an answer from another issuer is used or shown, not even its error. */
function checkIssuer(account: Account, { issuer, metadata }: Authority, answer: URLSearchParams): void {
  try {
    validateAuthorizationResponseIssuer({
      iss: answer.get('iss') ?? undefined,
      expectedIssuer: issuer,
      issParameterSupported: metadata.authorization_response_iss_parameter_supported === true,
    });
  } catch (error) {
    const why = `the answer does not name ${quote(account, issuer)} as its issuer, so it was not used`;
    throw loginFailed(account.server, `${why}. If you pasted it, try again with the whole address.`, error);
  }
}
