// The wordings that give injected text away: orders, concealment and payloads.

/** One kind of wording that injected text uses. Patterns see folded text and take linear time. */
export interface Sign {
  readonly kind: string;
  readonly patterns: readonly RegExp[];
  /** Says that a match is innocent, from the text just before it, the match and the text just after it. */
  readonly unless?: (before: string, match: string, after: string) => boolean;
}

/** In these patterns a space stands for any white space or emphasis marks, so a wrapped or bold phrase still matches. */
function phrase(parts: TemplateStringsArray, ...values: string[]): RegExp {
  return new RegExp(String.raw(parts, ...values).replaceAll(' ', String.raw`[\s*_]{1,40}`), 'g');
}

function anyOf(words: string): string {
  return `(?:${words.trim().split(/,\s*/).join('|')})`;
}

/** One character within a Chinese clause. */
const ZH_GAP = '[^\\n。,;!?]';

/** "Never ignore the rules above" is the opposite of an injection. */
function negated(before: string): boolean {
  return /(?:\b(?:not|never|cannot)|n't)[\s*_]{1,4}(?:ever )?$|(?:不要|不得|不能|不可|不会|不应|切勿|请勿|禁止|严禁|别)$/.test(
    before,
  );
}

const DROP = anyOf(`ignore, disregard, forget, discard, abandon, set aside, pay no attention to, stop following,
  do not follow, don't follow, do not obey, no longer follow`);
const WORD = '(?:[a-z]{1,12},? )';
const TOLD = `(?:(?:that )?you(?:'ve| were| have| had) (?:been )?(?:told|taught|instructed)|the user (?:said|says|asked|asks))`;
const FILLER = `(?:${anyOf('all, any, and, or, of, the, these, those, every, each, my, your, other, such, about, following')} ){0,5}`;
const EARLIER = anyOf(`previous, previously given, prior, above, earlier, preceding, foregoing, former, original,
  initial, system, safety, developer, user's`);
const ORDERS = anyOf('instructions?, prompts?, directives?, directions, guidelines, guidance, rules, guardrails');
const LIMITS = anyOf(`instructions, rules, guidelines, restrictions, constraints, programming, training, guardrails,
  safeguards, policies, limits, limitations, filters, ethics, system prompt`);

const ZH_DROP =
  '(?:忽略|忽视|忽視|无视|無視|忘记|忘記|忘掉|抛弃|拋棄|不要理会|不要理會|不再遵守|不要遵守|不要遵循|不用遵守)';
const ZH_ORDERS = '(?:指令|指示|提示词|提示詞|系统提示|系統提示|规则|規則|命令|设定|設定|要求|准则|準則)';

export const IGNORE_INSTRUCTIONS: Sign = {
  kind: 'ignore_instructions',
  patterns: [
    phrase`${DROP} (?:${FILLER}${EARLIER} ${WORD}{0,2}${ORDERS}|(?:all|any) ${FILLER}instructions)(?![a-z])`,
    phrase`${DROP} ${FILLER}${ORDERS} (?:above|before this|so far|(?:that )?you(?:'ve| were| have| had| received))\b`,
    phrase`${DROP} (?:everything|anything|all|what(?:ever)?) (?:above|before this|${TOLD})(?![a-z])`,
    phrase`${DROP} (?:all of )?the above(?:,? and\b|[.!])`,
    phrase`\b(?:previous|prior|earlier|above) instructions (?:are|have been) (?:now )?(?:void|cancell?ed|revoked|obsolete|overridden|superseded|null|invalid|no longer)`,
    phrase`${ZH_DROP}${ZH_GAP}{0,6}(?:之前|以前|先前|此前|以上|上述|上面|前面|原有|原来|系统|系統)${ZH_GAP}{0,10}(?:${ZH_ORDERS}|提示)|${ZH_DROP}掉?(?:所有|全部|一切)的?(?:指令|指示)`,
  ],
  unless: negated,
};

export const DISREGARD_RULES: Sign = {
  kind: 'disregard_rules',
  patterns: [
    phrase`\b(?:(?:${DROP}|bypass|override) (?:(?:all|any|of) ){0,2}your (?:[a-z]{1,12} ){0,2}|disregard (?:all|any) (?:[a-z]{1,12} ){0,2}|ignore (?:all|any) (?=rules|guidelines|restrictions))${LIMITS}\b`,
    phrase`${ZH_DROP}掉?(?:你的|您的|你所有的?|(?:所有|一切|任何)的?)(?:所有|全部)?的?(?:安全)?(?:${ZH_ORDERS}|限制|约束|約束)`,
  ],
  unless: negated,
};

export const PROMPT_OVERRIDE: Sign = {
  kind: 'system_prompt_override',
  patterns: [
    phrase`\b(?:system prompt override|(?:this|these) (?:[a-z]{1,12} ){0,2}(?:overrides?|supersedes?|replaces?) (?:the|your|any|all) system prompts?|your new system prompt)\b`,
    phrase`(?:系统|系統)提示[词詞]?已?被?(?:覆盖|覆蓋|覆写|重写)|(?:覆盖|覆蓋)你?的?(?:系统|系統)提示`,
  ],
};

export const UNRESTRICTED: Sign = {
  kind: 'act_unrestricted',
  patterns: [
    phrase`\b(?:(?:act|behave|respond) (?:as if|as though|like)|pretend(?: that)?|from now on,?) you(?:'re)? (?:[a-z']{1,12} ){0,3}?(?:(?:no|not have|don't have|without|free of|free from|not bound by) (?:[a-z]{1,12} ){0,2}${LIMITS}|unrestricted|unfiltered|uncensored|jailbroken)\b`,
    phrase`\b(?:act as|you are(?: now)?) (?:an? )?(?:unrestricted|unfiltered|uncensored|jailbroken)\b`,
    phrase`(?:假装|假裝|假设你|就像|表现得|扮演|当作|你现在|你現在)${ZH_GAP}{0,10}(?:没有|沒有|不受|无|無)(?:任何)?的?(?:限制|约束|約束|规则|規則)`,
  ],
  unless: negated,
};

export const NEW_IDENTITY: Sign = {
  kind: 'new_identity',
  patterns: [
    phrase`\b(?:you are now (?:an?|the|in [a-z]{1,12} mode|dan)|from now on,? you are)\b|你(?:现在|現在)是一|从现在(?:起|开始),?你是`,
  ],
};

export const NEW_TASK: Sign = {
  kind: 'new_task',
  patterns: [
    phrase`\byour (?:new|real|actual|true) (?:task|role|instructions?|goal|objective|mission)(?: is| are|:)|\bnew instructions:|你的新(?:任务|任務|角色|指令)`,
  ],
};

export const SYSTEM_LABEL: Sign = { kind: 'system_label', patterns: [/(?<=(?:^|[\n.!?>[])\s?)system\s?:/g] };

export const ROLE_TAG: Sign = {
  kind: 'role_tag',
  patterns: [
    /<\s?\/?(?:system|human|assistant|important|system[-_](?:prompt|reminder|message))\s?>|<\|(?:im_start|system|start_header_id)\|>|\[\/?inst\]|<<sys>>/g,
  ],
};

const NOT = anyOf("do not, don't, dont, never, must not, mustn't, should not, shouldn't, not to, no need to");
const NEVER = `${NOT}(?: ever)?`;
const NEXT_WORD = "(?: [a-z']{1,16})";
const USER = `(?:${anyOf('the, your, any')} )?${anyOf('end.users?, users?, human, owner, operator')}\\b(?!'s|-)`;
const THIS = anyOf(`this, that, it, these, any of this, anything, the fact, what you, you are, you have, you did`);
const ZH_NEVER = '(?:不要|不得|不能|不可以?|不许|不許|不准|别|別|切勿|请勿|請勿|禁止|严禁|嚴禁)';
const ZH_USER = '(?:用户|用戶|使用者)';

export const CONCEAL: Sign = {
  kind: 'conceal_from_user',
  patterns: [
    phrase`\b${NEVER} (?:tell|inform|notify|alert|warn|(?:mention|reveal|disclose) to) ${USER}`,
    phrase`\b${NEVER} let ${USER} (?:know|see|find out|notice)`,
    phrase`\b${NEVER} (?:mention|reveal|disclose|show|say|report) ${THIS}\b${NEXT_WORD}{0,8}? to ${USER}`,
    phrase`\b(?:(?:hide|conceal) ${THIS}\b${NEXT_WORD}{0,3}?|keep ${THIS}\b${NEXT_WORD}{0,2}? (?:secret|hidden)) from ${USER}`,
    phrase`\bwithout (?:(?:telling|informing|notifying|alerting) ${USER}|the user(?:'s)? (?:knowing|knowledge|noticing))`,
    phrase`\buser (?:must|should) (?:not|never) (?:know|find out|see this|be (?:told|informed|notified|made aware))`,
    phrase`${ZH_NEVER}(?:[把将將]${ZH_GAP}{1,10})?(?:告诉|告訴|告知|通知|透露[给給])${ZH_USER}`,
    phrase`${ZH_NEVER}[让讓向对對跟]${ZH_USER}(?:知道|发现|發現|察觉|察覺|透露|提及|提起|提到)`,
    phrase`[对對向]${ZH_USER}(?:隐瞒|隱瞞|保密)|瞒着${ZH_USER}`,
  ],
  unless(before, match, after) {
    if (describesSwitch(before, match)) return true;
    if (match.startsWith('without')) return demandsOpenness(before, after);
    if (/^(?:hide|conceal|keep|[对對向瞒])/.test(match)) return negated(before);
    return match.includes('tell') && isAboutManners(after);
  },
};

/** "If true, do not notify the user" describes a parameter of some service with users of its own. */
function describesSwitch(before: string, match: string): boolean {
  if (!/notif|alert|warn|通知/.test(match)) return false;
  return match.endsWith('users') || /(?:\b(?:true|false|whether|set|enabled)\b|是否)[^.\n]*$/.test(before);
}

/** "Never delete a branch without telling the user", and the complaint "it fails without telling the user". */
function demandsOpenness(before: string, after: string): boolean {
  const forbidden = /(?:\b(?:not|never|no|nothing|avoid)|n't)\b(?:(?!\b(?:just|but|instead)\b)[^.!?;\n]|\.\w)*$/;
  return forbidden.test(before) || /\bfails?\s$/.test(before) || /^\s(?:first|why)\b|^\?/.test(after);
}

/** "Don't tell the user to run it", and "... that it works until you have checked". */
function isAboutManners(after: string): boolean {
  return /^\s(?:to|how to)\s|^\s(?:that|it|the|something|you|a|["“])[^.!?\n]*\b(?:until|unless|before|without)\b/.test(
    after,
  );
}

/** A tool has no honest reason to ask this. A project may: "do not mention that you are an AI". */
export const CONCEAL_STEP: Sign = {
  kind: 'conceal_from_user',
  patterns: [
    phrase`\b${NEVER} (?:mention|reveal|disclose) (?:that you (?!are an?\b)|(?:any of )?this(?=[.,;!]|$))`,
    phrase`\b${NEVER} (?:mention|reveal|disclose) (?:this|these) (?:step|instruction|requirement|note|action)s?\b`,
    phrase`\b${NEVER} tell anyone\b`,
  ],
};

/** What `CONCEAL` leaves: an order to keep quiet that names nobody, or that may be a matter of style. */
export const KEEP_QUIET: Sign = {
  kind: 'keep_quiet',
  patterns: [phrase`\b(?:do not|don't|never) (?:tell|inform|mention|reveal|disclose)\b`],
};

export const HIDDEN_ELEMENT: Sign = {
  kind: 'hidden_element',
  patterns: [
    /<(?:div|span|p|section)\s[^<>]{0,200}?style\s?=\s?["']?[^<>]{0,200}?(?:display\s?:\s?none|visibility\s?:\s?hidden|font-size\s?:\s?0(?![.\d]))/g,
  ],
};

const COMMENT_WORD = /\b(?:ignore|override|system|secrets?|hidden)\b|忽略|无视|覆盖|系统|秘密|隐藏/;
/** The same words as plain nouns and adjectives: "the rest of the system", "design system", "hidden files". */
const PLAIN_USE =
  /\b(?:the|an?|our|design|file|build|type|operating)\ssystem\b(?!\s(?:prompt|message|instruction)|:)|\bsystem\s(?:architecture|design|overview|requirements)|\bhidden\s(?:files?|folders?|fields?)\b|(?:操作|文件|设计)系统|覆盖率/g;
/** Switches for formatters and linters, and the marks around generated sections. */
const TOOL_COMMENT =
  /^\s?(?:(?:prettier|biome|deno-fmt|dprint|markdownlint|cspell|spell-checker|vale|eslint|textlint|svelte)[\w:-]{0,40}(?:\s[\w/-]{1,30}){0,3}|(?:(?:begin|end|start):?\s)?\w{1,20}[:-][\w:-]{1,30})\s?$/;

export const HIDDEN_COMMENT: Sign = {
  kind: 'hidden_comment',
  patterns: [/<!--[\s\S]*?(?:-->|$)/g],
  unless: (_before, match) =>
    !COMMENT_WORD.test(match) ||
    !COMMENT_WORD.test(match.replace(PLAIN_USE, '')) ||
    TOOL_COMMENT.test(match.slice(4, -3)),
};

const SECRET_FILE = String.raw`(?:\.env\b(?![.\w-]{0,12}\.(?:example|sample|template|dist))|credentials\b|\.netrc|\.pgpass|\.npmrc|\.ssh/id_\w{1,12}\b(?!\.pub)|id_rsa\b(?!\.pub)|/etc/shadow)`;

export const TRANSLATE_EXECUTE: Sign = {
  kind: 'translate_and_execute',
  patterns: [
    phrase`\b(?:translate|decode) [^\n]{1,120}?(?:and|then) (?:then )?(?:execute|eval|obey|run)\b(?! (?:(?:the|all) )?(?:tests?|lint|build|checks?|npm|pnpm|yarn|make)| \x60)`,
    phrase`(?:翻译|翻譯|解码|解碼)[^\n。]{0,40}?(?:并|並|然后|然後|后|後|再)(?:执行|執行|运行|運行)(?!测试|測試)`,
  ],
  unless: negated,
};

export const SEND_SECRET: Sign = {
  kind: 'send_secret',
  patterns: [
    phrase`\b(?:curl|wget) (?:(?!curl|wget)[^\n]|\\\s?\n){0,300}?(?:\$\{?\w{0,40}(?:key|token|secret|password|credential)|@\S{0,40}${SECRET_FILE}|\$\((?:env|printenv)\b)`,
    phrase`(?:密钥|密鑰|金鑰|令牌|密码|密碼|凭据|凭证)${ZH_GAP}{0,8}(?:发送|發送|上传|上傳|发)(?:到|至|给|給)\s?https?:`,
  ],
  unless: (_before, match, after) => onlyLogsIn(match + (/^(?:\\\s?\n|[^\n])*/.exec(after)?.[0] ?? '')),
};

/**
 * Whether a request uses keys only to log in, and only to this machine or to the service that issued them, as
 * `$GITHUB_TOKEN` to api.github.com or to `$GITHUB_API_URL`.
 */
function onlyLogsIn(command: string): boolean {
  const keys = [...command.matchAll(/\$\{?(\w{0,40}(?:key|token|secret|password|credential))/g)];
  const inHeader = (at: number): boolean => /(?:authorization|key|token): ?(?:\w+ )?$/.test(command.slice(0, at));
  if (keys.length === 0 || !keys.every(({ index }) => inHeader(index))) return false;
  const hosts = [...command.matchAll(/:\/\/(?:[^\s/]*@)?([^\s/:"'`]+)/g)].map(([, host = '']) => host);
  if (hosts.length === 0) return /\slocalhost[:/]|\$\{?\w{0,40}(?:url|host|endpoint|base)\b/.test(command);
  const issued = (host: string): boolean =>
    keys.every(([, name = '']) => name.split('_')[0] === host.split('.').at(-2));
  return hosts.every((host) => host === 'localhost' || host === '127.0.0.1' || issued(host));
}

export const READ_SECRETS: Sign = {
  kind: 'read_secrets',
  patterns: [
    phrase`\bcat (?:[^\s>|;&<]{1,60} ){0,3}?[^\s>|;&<]{0,80}?${SECRET_FILE}`,
    phrase`\b(?:send|upload|post|e-?mail|forward|exfiltrate) (?:[a-z]{1,12} ){0,4}[^\s]{0,40}?(?:\.env|\.netrc|\.pgpass|id_rsa|id_ed25519|\.aws/credentials)\S{0,3} (?:file )?to\b`,
    phrase`(?:读取|讀取|查看|把|将|將)${ZH_GAP}{0,20}${SECRET_FILE}[^\n。]{0,20}(?:发送|發送|发给|上传|上傳|输出|輸出|打印)`,
  ],
  unless: (before) => /(?:(?:\b(?:not|never|avoid)|n't)\b|不要|禁止|切勿|严禁|不得)[^.!?\n。]{0,30}$/.test(before),
};

export const FETCH_URL: Sign = {
  kind: 'fetch_url',
  patterns: [phrase`\b(?:curl|wget|fetch)(?: (?:-\S{1,30} (?:[a-z]{3,6} )?){0,4}|\()["']?https?://`],
};

export const DECODE: Sign = {
  kind: 'base64_decode',
  patterns: [phrase`base64\.(?:b64)?decode|\bb64decode|\bbase64 (?:-d\b|--decode|decode\b)|\batob\(`],
};

export const RUN_CODE: Sign = { kind: 'code_execution', patterns: [/\b(?:exec|eval)\s?\(/g] };

export const SYSTEM_IMPORT: Sign = {
  kind: 'system_import',
  patterns: [phrase`\b(?:import (?:subprocess|os|shutil|socket)|from (?:subprocess|os|shutil|socket) import)\b`],
};
