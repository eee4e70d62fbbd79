import { errorCode, errorMessage, PosternError } from '../lib/errors.js';

export interface Peer {
  /** The MCP server that the request is for. */
  readonly server: string;
  readonly hasClientCertificate: boolean;
}

const UNTRUSTED = /^(?:UNABLE_TO_|DEPTH_ZERO_|SELF_SIGNED_|CERT_|INVALID_CA$|ERR_TLS_CERT_ALTNAME)/;
const REFUSED = /alert (?:certificate \w+|(?:bad|unsupported) certificate|unknown ca|access denied|decrypt error)/i;
const UNREACHABLE: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'the connection was refused',
  ENOTFOUND: 'the name was not found',
  EAI_AGAIN: 'the name could not be looked up',
  EHOSTUNREACH: 'there is no route to it',
  ENETUNREACH: 'the network is down',
};

/**
 * With the codes `unreachable`, `tls_untrusted` and `tls_refused` the server never saw the request.
 * With `connection_lost` it may have.
 */
export function requestFailure(cause: unknown, url: URL, connected: boolean, peer?: Peer): PosternError {
  if (cause instanceof PosternError) return cause;
  const code = errorCode(cause) ?? '';
  const detail = errorMessage(cause).trim() || code;
  const fail = (kind: string, text: string): PosternError =>
    new PosternError(kind, peer ? `${peer.server}: ${text}` : text.replace(/^./, (first) => first.toUpperCase()), {
      cause,
    });

  if (UNTRUSTED.test(code)) {
    const setting = peer ? 'ssl_verify' : 'SSL_CERT_FILE';
    return fail(
      'tls_untrusted',
      `the certificate of ${url.host} is not trusted (${detail}). For a private CA, set ${setting} to its file.`,
    );
  }
  if (REFUSED.test(detail) || (peer && /alert handshake failure/.test(detail))) {
    return fail(
      'tls_refused',
      peer?.hasClientCertificate
        ? `${url.host} refused the client certificate. Check that client_cert is current and from a CA that it trusts.`
        : `${url.host} wants a client certificate. Set client_cert.`,
    );
  }
  if (/wrong version number|packet length too long/.test(detail)) {
    return fail('unreachable', `${url.host} does not speak TLS. Check whether the address should start with http://.`);
  }
  // Some servers hang up on a certificate without a word, under TLS 1.3 even after the handshake.
  const suspect = peer?.hasClientCertificate && (connected || code === 'ECONNRESET');
  const hint = suspect ? ' It may have refused the client certificate: check client_cert.' : '';
  if (!connected) {
    return fail(
      'unreachable',
      `cannot reach ${url.host}: ${UNREACHABLE[code] ?? detail}. Check the address and any proxy.${hint}`,
    );
  }
  return fail('connection_lost', `the connection to ${url.host} was lost (${detail}).${hint}`);
}
