import { readFile } from 'node:fs/promises';
import type { SecureContext } from 'node:tls';
import type { TlsSettings } from '../config/settings.js';
import { errorCode, errorMessage, PosternError } from '../lib/errors.js';
import { decodeText } from '../lib/files.js';
import type { Environment } from '../lib/runtime.js';

export interface Certificates {
  readonly options: { readonly secureContext?: SecureContext; readonly rejectUnauthorized?: boolean };
  /** Absent where Node's own list will do. */
  readonly authorities?: string[];
  /** Equal for equal certificates. */
  readonly digest: string;
}

type OfServer = { readonly server: string; readonly tls: TlsSettings };

const CA_VARIABLES = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'REQUESTS_CA_BUNDLE', 'CURL_CA_BUNDLE'];
const CERTIFICATE = /-----BEGIN (?:TRUSTED )?CERTIFICATE-----/;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----/;

export async function loadCertificates(env: Environment, own?: OfServer): Promise<Certificates> {
  const authorities = await loadAuthorities(env, own);
  if (authorities === undefined && own === undefined) return { options: {}, digest: '' };
  const identity = own && (await loadIdentity(own));
  const [{ createSecureContext }, { createHash }] = await Promise.all([import('node:tls'), import('node:crypto')]);
  const rejectUnauthorized = own?.tls.verify !== false;
  const digest = createHash('sha256')
    .update(JSON.stringify([authorities, identity, rejectUnauthorized]))
    .digest('hex');
  try {
    const secureContext = createSecureContext({ ca: authorities, ...identity });
    return { options: { secureContext, rejectUnauthorized }, authorities, digest };
  } catch (cause) {
    throw own ? identityFailure(own, identity?.key ?? '', cause) : cause;
  }
}

/** A server's own CA file is the only one trusted for it. Those in the environment add to Node's list. */
async function loadAuthorities(env: Environment, own?: OfServer): Promise<string[] | undefined> {
  if (typeof own?.tls.verify === 'string')
    return [await readPem(own.server, 'ssl_verify', own.tls.verify, CERTIFICATE)];
  const files = new Set(CA_VARIABLES.flatMap((name) => env[name] || []));
  // These variables are set for many programs at once and often go stale. Skipping one only trusts less.
  const texts = await Promise.all([...files].map((file) => readFile(file).then(decodeText, () => '')));
  const extra = texts.filter((text) => CERTIFICATE.test(text));
  return extra.length > 0 ? [...(await import('node:tls')).rootCertificates, ...extra] : undefined;
}

async function loadIdentity({ server, tls }: OfServer): Promise<{ cert?: string; key?: string; passphrase?: string }> {
  if (tls.certFile === undefined) {
    if (tls.keyFile === undefined) return {};
    throw new PosternError('tls_file', `${server}: client_key is set without client_cert. Name the certificate too.`);
  }
  return {
    cert: await readPem(server, 'client_cert', tls.certFile, CERTIFICATE),
    key: await readPem(server, tls.keyFile ? 'client_key' : 'client_cert', tls.keyFile ?? tls.certFile, PRIVATE_KEY),
    passphrase: tls.keyPassword,
  };
}

async function readPem(server: string, setting: string, file: string, wanted: RegExp): Promise<string> {
  const text = await readFile(file).then(decodeText, (cause: unknown) => {
    const problem = errorCode(cause) === 'ENOENT' ? 'does not exist' : `cannot be read (${errorCode(cause)})`;
    throw new PosternError('tls_file', `${server}: the ${setting} file ${file} ${problem}. Check the path.`, { cause });
  });
  if (wanted.test(text)) return text;
  const lack =
    wanted === PRIVATE_KEY
      ? 'no private key in PEM form. Name the key in client_key'
      : 'no certificate in PEM form. Convert it with openssl';
  throw new PosternError('tls_file', `${server}: the ${setting} file ${file} holds ${lack}.`);
}

function identityFailure({ server, tls }: OfServer, key: string, cause: unknown): PosternError {
  const keyFile = tls.keyFile ?? tls.certFile;
  const mismatch = errorCode(cause) === 'ERR_OSSL_X509_KEY_VALUES_MISMATCH';
  if (!mismatch && key.includes('ENCRYPTED')) {
    const problem = tls.keyPassword ? `the password for ${keyFile} is wrong` : `${keyFile} needs a password`;
    return new PosternError('tls_password', `${server}: ${problem}. Set client_cert: [cert, key, password].`, {
      cause,
    });
  }
  const problem = mismatch
    ? `the key in ${keyFile} does not belong to the certificate in ${tls.certFile}`
    : `the client certificate cannot be used (${errorMessage(cause)})`;
  return new PosternError('tls_file', `${server}: ${problem}. Check client_cert and client_key.`, { cause });
}
