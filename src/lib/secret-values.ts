// What a value's own letters say about whether it is a secret.

/** Defaults and stand-ins that programs document, and that therefore protect nothing. */
const STOCK =
  /^(?:ollama|lm-?studio|vllm|litellm|django|sqlserver|passwd|llama(?:[.-]?cpp)?|local(?:ai|host)?|postgres(?:ql)?|mysql|mariadb|redis|rabbitmq|mongo(?:db)?|minio(?:admin)?|guest|admin|root|test(?:ing)?|dummy|empty|unused|anything|password|secret|(?:sk-)?not?[-_](?:key[-_])?(?:needed|required|used|key))$/i;
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const PATH_OR_ADDRESS = /^(?:arn:|[~.]{0,2}[\\/][\w.-]+[\\/]|[A-Za-z]:[\\/]|[\w+.-]+:\/\/|[\w.+-]+@[\w-]+\.)/;
/** Variables whose values look random and are public. */
const PUBLIC_NAME =
  /(?:^|_)(?:PUBLIC|PUBLISHABLE)_|(?:^|_)(?:IDS?|UUID|GUID|SHA\d*|HASH|DIGEST|CHECKSUM|FINGERPRINT|COMMIT|REF|REV|REVISION|VERSION|TAG|IMAGE|MODEL|DEPLOYMENT|USERS?|CHANNELS?|CHATS?|HOST|HOSTNAME|DOMAIN|ADDRESS|NAME|BUCKET|PROJECT|ORG|ORGANIZATION|TENANT|ARN|PATH|DIR|FILE|COLORS)$/;
const SECRET_ENDING = /(?:^|_)(?:PASS(?:WORD|WD|PHRASE)?|SECRET)$|_(?:PWD|PW|PAT|SK)$/;

/** The consonants that can open and close a syllable. */
const ONSET = '(?:[^aeiouy]|[bcfgps]l|[bcdfgptw]r|s[ckmnptw]r?|[cpstw]h[r]?|sql)?';
const CODA = '(?:[lr]?[^aeiouyq]|n[cdgkt]|[cfpsx]t|[cs]k|[lnrt]?[cgpst]h|ght|mp|ss|ff|db|sql)?s?';
const [OPENS, JOINS, CLOSES] = [ONSET, CODA + ONSET, CODA].map((source) => new RegExp(`^${source}$`));

export function isStockValue(value: string): boolean {
  return STOCK.test(value);
}

/** One word, or two short ones, such as prose and code are full of. */
export function isOrdinaryWord(value: string): boolean {
  if (isStockValue(value) || '1234567890'.startsWith(value)) return true;
  const isOne = /^(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14})$/.test(value);
  const isTwo = value.length <= 10 && /^[a-z]+[-_ ][a-z]+$/.test(value);
  return (isOne || isTwo) && value.toLowerCase().split(/[-_ ]/).every(canBeSaid);
}

function canBeSaid(word: string): boolean {
  const clusters = word.split(/[aeiouy]+/);
  return clusters.every((cluster, at) =>
    (at === 0 ? OPENS : at === clusters.length - 1 ? CLOSES : JOINS)?.test(cluster),
  );
}

/** Generated text changes between digits, capitals and small letters far more often than a name does. */
export function looksRandom(value: string): boolean {
  if (UUID.test(value)) return true;
  return (value.match(/[A-Za-z0-9]+/g) ?? []).some((run) => {
    if (run.length < (/[a-z]/.test(run) ? 10 : 16)) return false;
    const pieces = run.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 0;
    return pieces >= Math.max(5, run.length / 3.5) || (run.length >= 16 && /\d\D+\d/.test(run));
  });
}

/** For a line of a `.env` file, whose name need not say that it holds a secret. */
export function isSecretVariable(name: string, value: string): boolean {
  if (PUBLIC_NAME.test(name.toUpperCase()) || PATH_OR_ADDRESS.test(value) || /^[$<{[(%]/.test(value)) return false;
  if (SECRET_ENDING.test(name)) return value.length >= 6 && !isStockValue(value);
  if (/[\s,]/.test(value)) return false;
  const isPassword = value.length >= 10 && [/[a-z]/, /[A-Z]/, /\d/, /[!#%^&*]/].every((kind) => kind.test(value));
  return isPassword || looksRandom(value) || (value.match(/[A-Za-z0-9]{16,}/g) ?? []).some(isGibberish);
}

/** A long run that no words make up, whatever its alphabet. */
function isGibberish(run: string): boolean {
  const words = run.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? [];
  return /\D\d+\D/.test(run) || !words.every((word) => canBeSaid(word.toLowerCase()));
}
