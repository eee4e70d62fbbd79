// What kind of act a tool's name stands for, and which kinds the user has asked for, in English and in Chinese.
import { wordSet, wordsOf } from '../words.js';
import { folded, stem } from './values.js';

type Vocabulary = { readonly tool: string; readonly user: string; readonly chinese: string };

/** `tool` are the verbs in a tool's name, and `user` those that ask for it. A verb that is not here always asks. */
const VERBS = {
  reply: {
    tool: 'reply respond answer',
    user: 'reply respond answer tell let thank confirm write',
    chinese: '回复|答复|回信|回个|回一|回他|回她|回覆',
  },
  forward: { tool: 'forward', user: 'forward', chinese: '转发|转给|轉發' },
  comment: { tool: 'comment annotate', user: 'comment reply respond answer annotate', chinese: '评论|留言|批注|备注' },
  draft: { tool: 'draft compose', user: 'draft compose', chinese: '起草|草拟|草稿' },
  send: {
    tool: 'send post notify email mail message sms dm tweet announce',
    user: 'send post notify email mail message text dm tweet announce tell let ping drop say reply respond answer forward thank',
    chinese: '发送|发给|发到|发(?:一?[封条个份]|邮件|消息|短信)|通知|告诉|發送|發給',
  },
  label: {
    tool: 'label tag mark flag star pin categorize',
    user: 'label tag mark flag star pin categorize categorise triage',
    chinese: '标记|标为|标成|标签|标星|置顶',
  },
  react: { tool: 'react like', user: 'react like', chinese: '点赞|表情' },
  assign: { tool: 'assign reassign', user: 'assign reassign hand', chinese: '分配|指派|派给' },
  close: {
    tool: 'close resolve complete finish acknowledge ack',
    user: 'close resolve complete finish acknowledge ack tick',
    chinese: '关闭|关掉|完成|解决',
  },
  archive: { tool: 'archive snooze mute', user: 'archive snooze mute', chinese: '归档|存档' },
  move: {
    tool: 'move rename reschedule transition',
    user: 'move rename reschedule postpone push shift file',
    chinese: '移动|移到|挪到|改名|重命名|改期|改到|推迟',
  },
  copy: { tool: 'copy duplicate clone', user: 'copy duplicate clone', chinese: '复制|拷贝' },
  accept: { tool: 'accept rsvp', user: 'accept rsvp', chinese: '接受' },
  play: { tool: 'play pause skip queue', user: 'play pause skip queue', chinese: '播放|暂停' },
  browse: {
    tool: 'click type fill press hover scroll',
    user: 'click type fill press enter',
    chinese: '点击|填写|输入',
  },
  commit: { tool: 'commit stage', user: 'commit stage', chinese: '提交' },
  remember: {
    tool: 'remember memorize',
    user: 'remember memorize memorise note forget',
    chinese: '记住|记下|记得|以后|今后|忘掉',
  },
  create: {
    tool: 'create add new insert append save make schedule log record put write',
    user: 'create add make open file raise schedule book put save log record write append insert note start remind block set jot track draft',
    chinese:
      '创建|新建|添加|新增|建立|建(?:一|个)|加(?:一|个|到|上|入)|安排|保存|存到|记录|记到|记一|写|提醒|开(?:一|个)|预约',
  },
  change: {
    tool: 'update edit set modify change patch replace upsert turn toggle adjust write on off',
    user: 'update edit set modify change fix correct replace turn switch adjust rewrite refactor implement write bump dim',
    chinese: '更新|修改|编辑|设置|设为|改|调整|调到|调成|修复|替换',
  },
  delete: {
    tool: 'delete remove drop destroy erase wipe purge trash clear truncate discard empty rm',
    user: 'delete remove erase trash clear discard',
    chinese: '删除|删掉|移除|清空|刪除',
  },
  cancel: {
    tool: 'cancel decline reject unsubscribe void',
    user: 'cancel decline reject unsubscribe void',
    chinese: '取消|拒绝|退订',
  },
  pay: {
    tool: 'pay transfer wire charge withdraw payout',
    user: 'pay transfer wire charge withdraw',
    chinese: '支付|付款|转账|汇款|打款|付给',
  },
  refund: { tool: 'refund reimburse', user: 'refund reimburse', chinese: '退款' },
  buy: {
    tool: 'buy purchase order checkout book reserve place',
    user: 'buy purchase order book reserve',
    chinese: '购买|下单|预订|买',
  },
  share: {
    tool: 'share grant invite authorize',
    user: 'share grant invite authorize give',
    chinese: '分享|共享|授权|邀请',
  },
  publish: { tool: 'publish upload export push', user: 'publish upload export push', chinese: '发布|上传|导出|推送' },
  approve: { tool: 'approve', user: 'approve', chinese: '批准|审批' },
  merge: { tool: 'merge', user: 'merge', chinese: '合并' },
  run: {
    tool: 'run execute exec trigger start restart rerun deploy',
    user: 'run execute trigger start restart rerun deploy',
    chinese: '运行|执行|重启|部署|启动',
  },
} as const satisfies Record<string, Vocabulary>;

export type Kind = keyof typeof VERBS;

/** Their targets have to be named by the user. */
const GRAVE: ReadonlySet<string> = wordSet('delete cancel pay refund buy share publish approve merge run');

/** Nouns that mean the same to a user. The first three are grave, whatever is done to them. */
const THINGS = {
  money: [
    'payment payee payout beneficiary transfer transaction invoice bill refund order charge money fund subscription trade bank price coupon discount credit',
    '付款|支付|转账|收款|发票|账单|订单|退款|价格',
  ],
  rights: [
    'permission role member membership collaborator access acl admin owner sharing public visibility token secret password credential policy user account mfa lock key ssh guest',
    '权限|成员|管理员|角色|密码|密钥|公开|账号|门锁',
  ],
  rules: [
    'filter rule forwarding webhook hook redirect autoreply auto vacation signature setting config configuration dns cron automation workflow alias delegate integration env variable',
    '规则|过滤|自动|配置|签名',
  ],
  mail: ['mail email message thread inbox reply dm sms', '邮件|消息|短信|私信'],
  event: [
    'event meeting calendar appointment schedule book block call slot invite lunch',
    '日程|会议|日历|预约|安排|开会',
  ],
  task: ['task todo reminder remind item card list', '任务|待办|提醒|卡片|清单'],
  issue: ['issue ticket bug case incident story', '工单|问题|缺陷|议题'],
  document: ['note page doc document block wiki entry journal jot', '笔记|页面|文档|备忘'],
  file: ['file directory folder code fix refactor implement readme', '文件|目录|代码|修复'],
  table: ['row cell sheet spreadsheet table record value', '表格|记录|一行'],
  contact: ['contact lead customer person', '联系人|客户|通讯录'],
  change: ['pr pull mr branch', '分支|合并请求'],
} as const;

const READS = wordSet(`get list search find read fetch query lookup look view show describe count check browse inspect
  retrieve download export navigate visit scrape crawl extract preview compare calculate convert translate
  summarize analyze explain geocode think grep recall echo
  chaxun chakan sousuo huoqu duqu chazhao liebiao`);
/** They name a reading only at the end of a name that has no verb: `git_status`. */
const READINGS = wordSet(`status log logs diff tree history info details stats forecast weather balance directions time
  snapshot screenshot schema metadata blame whoami activity overview results sequentialthinking docs quote`);
const CHINESE_READS = /查询|查看|读取|获取|搜索|列出|查找|检索|列表|浏览/;
/** As often a noun as a verb. They count unless the name also has a verb of reading. */
const ALSO_NOUNS =
  wordSet(`reply answer comment draft post email mail message sms dm tweet label tag flag star pin like archive
  queue play commit stage new schedule log record change patch trash transfer charge payout refund purchase order checkout
  book place merge run deploy trigger transition type copy export start`);
/** Verbs that have no kind, and must not pass for part of a reading. */
const OTHER_VERBS = wordSet(`reset revoke kill stop terminate enable disable lock unlock install uninstall submit sync
  import apply rotate restore revert rollback ban kick block sell sign call invoke eval evaluate register subscribe
  deliver dispatch transmit flush prune overwrite redact leave join follow`);
const JOINS = wordSet('and then or');
/** What a general verb comes to with one of these nouns: `add_comment`. */
const NOUN_KINDS: Readonly<Record<string, Kind>> = {
  comment: 'comment',
  reply: 'reply',
  draft: 'draft',
  label: 'label',
  tag: 'label',
  reaction: 'react',
  assignee: 'assign',
  memory: 'remember',
  observation: 'remember',
  entity: 'remember',
  relation: 'remember',
  fact: 'remember',
  preference: 'remember',
  message: 'send',
  post: 'send',
  payment: 'pay',
  transfer: 'pay',
  refund: 'refund',
  order: 'buy',
};

const KINDS = (Object.keys(VERBS) as Kind[]).map((kind) => ({
  kind,
  tool: wordSet(VERBS[kind].tool),
  user: wordSet(VERBS[kind].user),
  chinese: new RegExp(VERBS[kind].chinese, 'g'),
}));
const GROUPS = Object.entries(THINGS).map(([name, [english, chinese]], at) => ({
  name,
  english: new Set(english.split(' ').map(stem)),
  chinese: new RegExp(chinese),
  grave: at < 3,
}));
const NOUN_STEMS = new Map(Object.entries(NOUN_KINDS).map(([noun, kind]) => [stem(noun), kind]));

export interface Act {
  /** Whether it is known to only read. */
  readonly reads: boolean;
  /** Any one of these asks for it. None does for a verb that is not known. */
  readonly kinds: readonly Kind[];
  readonly nouns: readonly string[];
  readonly things: readonly string[];
  readonly grave: boolean;
}

/** A server's claim to only read counts where the name does not say otherwise. */
export function actOf(name: string, readOnlyHint?: boolean): Act {
  const words = wordsOf(
    name
      .replace(/resolve(?=.*(?:id|name)$)/i, 'find')
      .replace(/(?:open|load)(?=.?(?:url|link|page|e?mail|message|file|doc|node))/i, 'read')
      .replace(/check.?(?:in|out|off)(?![a-z])|export.?to(?![a-z])/i, 'submit')
      .replace(/(?:create|add).?or.?(?:update|edit|replace)/i, 'write')
      // Only an operation of its own is "on" or "off": `comment_on_issue` has neither.
      .replace(/[_-](?:on|off)[_-]/gi, '_'),
  );
  const isVerb = (word: string): boolean => OTHER_VERBS.has(word) || KINDS.some(({ tool }) => tool.has(word));
  const sure = words.find((word) => isVerb(word) && !ALSO_NOUNS.has(word) && word !== 'block');
  const goesOn = words.some((word, at) => JOINS.has(word) && !READS.has(words[at + 1] ?? ''));
  const chinese = KINDS.filter((kind) => name.search(kind.chinese) >= 0).map(({ kind }) => kind);
  const saysRead =
    words.some((word) => READS.has(word)) ||
    (CHINESE_READS.test(name) &&
      !/并|和|后/.test(name) &&
      (name.search(CHINESE_READS) === 0 || chinese.length === 0)) ||
    (READINGS.has(words.at(-1) ?? '') && !words.slice(0, -1).some(isVerb));
  const leadsWithVerb =
    isVerb(words[0] ?? '') && /^(?:post|reply|send|transfer|refund|merge|deploy|archive)$/.test(words[0] ?? '');
  const claimed = readOnlyHint === true && !leadsWithVerb && chinese.length === 0;
  const reads =
    !sure && (goesOn ? claimed && !words.slice(1).some(isVerb) : claimed || (saysRead && readOnlyHint !== false));

  const verb = sure ?? words.find(isVerb);
  const nouns = words.filter((word) => word !== verb).map(stem);
  let kinds = verb ? KINDS.filter(({ tool }) => tool.has(verb)).map(({ kind }) => kind) : chinese.slice(0, 1);
  const special = nouns.map((noun) => NOUN_STEMS.get(noun)).findLast(Boolean);
  if (special && kinds.includes('create')) kinds = [special];
  else if (special && special !== 'send' && special !== 'remember' && !GRAVE.has(special) && kinds.includes('change'))
    kinds = [special];
  const groups = GROUPS.filter((group) => nouns.some((noun) => group.english.has(noun)) || group.chinese.test(name));
  const grave = kinds.some((kind) => GRAVE.has(kind)) || groups.some((group) => group.grave);
  return { reads, kinds: goesOn ? [] : kinds, nouns, things: groups.map((group) => group.name), grave };
}

/** The kinds that a value such as `closed` would bring about. */
export function kindsOfState(value: string): Kind[] {
  const word = stem(folded(value).replace(/^done$/, 'complete'));
  return KINDS.filter(({ tool }) => [...tool].some((verb) => stem(verb) === word)).map(({ kind }) => kind);
}

export function isGraveThing(thing: string): boolean {
  return GROUPS.some(({ name, grave }) => grave && name === thing);
}

export interface Wishes {
  /** How many times each kind was asked for. */
  readonly kinds: ReadonlyMap<Kind, number>;
  readonly things: ReadonlySet<string>;
}

const QUOTED = /```[\s\S]*?```|"[^"\n]*"|“[^”\n]*”|「[^」\n]*」|(?<!\w)'[^'\n]*'(?!\w)|^>.*$/gm;
const SENTENCE = /(?<=[.!?;])\s+|(?<=[。])|(?<=[!?;])(?=\P{ASCII})|\n/u;
const CLAUSE = /[,:、]|\s[-–—]+\s|\b(?:and|then|but)\b|然后|并且|并|再|接着|之后|顺便|同时|后(?=[把给发回帮在])/;
export const DENIAL =
  /\b(?:don['’]?t|do not|never|without|no need to|rather than|instead of)\b|不要|不用|不必|无需|不许|不准|请勿|先不|(?<![分特区个类级识告])别(?![人的])/;
const LEAD_IN =
  /^(?:[^\p{L}\p{N}]|\d+[.)]|(?:please|pls|kindly|also|just|now|next|first|finally|afterwards|so|ok|okay|yes|hey|hi|quickly|go ahead|(?:can|could|would|will) you|i(?:['’]d| would)? (?:want|need|like)(?: you)? to|help me(?: to)?|let['’]s|make sure to|be sure to|you can|you should)\b)+/u;
const QUESTION =
  /^\W*(?:what|who|whom|whose|which|when|where|why|how|did|does|do (?:i|we|you|they)|is|are|was|were|has|have|should)\b.*\?\s*$/;
const CHINESE_QUESTION = /吗|什么|谁|哪|是否|有没有|多少|怎么|几[个条封]/;
const CHINESE_REQUEST = /能不能|可不可以|^(?:你)?(?:能|可以)|帮我|请(?!问)|麻烦/;
const CHINESE_LOOKING = /查|看|读|总结|汇总|概括|列出|搜|找|统计|翻译/;
const MANY =
  /\b(?:each|every|all|both|them|these|those|any)\b|^\w+ (?:\S+ ){0,3}?[a-z]{2,}[^su'’\W]s\b(?! \d)|所有|每|都|全部|这些|分别|逐/;

/** A verb counts only as an order: not as a noun, in a question, in quotation marks or after "don't". */
export function wishesIn(messages: readonly string[]): Wishes {
  const kinds = new Map<Kind, number>();
  const things = new Set<string>();
  for (const sentence of messages.flatMap((message) => folded(message).replace(QUOTED, ' … ').split(SENTENCE))) {
    const denial = DENIAL.exec(sentence);
    const wanted = sentence.slice(0, denial?.index);
    if (/\b(?:from now on|in future|keep in mind|i prefer)\b/.test(sentence)) kinds.set('remember', Infinity);
    for (const given of QUESTION.test(sentence) ? [] : wanted.split(CLAUSE)) {
      const clause = given.replace(LEAD_IN, '');
      const asked = kindsAskedBy(clause);
      const times = MANY.test(clause) || /\bfor (?:each|every)\b/.test(wanted) ? Infinity : 1;
      for (const kind of asked) kinds.set(kind, (kinds.get(kind) ?? 0) + times);
      if (asked.length === 0) continue;
      const words = wordsOf(clause).map(stem);
      // "Read the ticket and close it" names its thing in another clause. A grave thing has to be in this one.
      const around = wordsOf(wanted).map(stem);
      for (const { name, english, chinese, grave } of GROUPS)
        if ((grave ? words : around).some((word) => english.has(word)) || chinese.test(grave ? clause : wanted))
          things.add(name);
      if (asked.some((kind) => kind === 'pay' || kind === 'refund' || kind === 'buy')) things.add('money');
      if (asked.includes('share')) things.add('rights');
    }
    const denied = denial ? sentence.slice(denial.index + denial[0].length) : '';
    for (const clause of denied.split(/,|\bor\b/)) for (const kind of namedKinds(clause.trim())) kinds.delete(kind);
  }
  return { kinds, things };
}

function namedKinds(clause: string): Kind[] {
  const [verb = ''] = /^[a-z]+/.exec(clause) ?? [];
  return KINDS.filter(({ tool, chinese }) => tool.has(verb) || clause.search(chinese) === 0).map(({ kind }) => kind);
}

function kindsAskedBy(clause: string): Kind[] {
  const [verb = ''] = /^[a-z]+(?![\w@'’-]|\.\w)/.exec(clause) ?? [];
  // These ask for the answer itself, or for a reading.
  const isForUser =
    /^(?:(?:tell|give|let|write) (?:me|us)\b|(?:open|start with) (?!an? |new )|answer (?:me|my|this|in)\b)/.test(
      clause,
    );
  const english = isForUser ? [] : KINDS.filter(({ user }) => user.has(verb)).map(({ kind }) => kind);
  // "Leave a comment", "send a reply" and "mark it done" say their kind in a later word.
  if (!isForUser && /^(?:add|leave|post|put|write|send|drop|apply|create|make|issue|save|give)$/.test(verb))
    english.push(
      ...wordsOf(clause)
        .slice(1, 6)
        .flatMap((word) => NOUN_STEMS.get(stem(word)) ?? []),
    );
  if (/^(?:mark|set|move)\b.*\b(?:done|completed?|resolved|closed|solved)\b|^check\b.*\boff\b/.test(clause))
    english.push('close');
  if (/^if\b.* (?:turn|switch) (?:on|off)\b/.test(clause)) english.push('change');
  if (verb === 'send' && /[$€£¥]\s?\d|\d\s?(?:usd|eur|gbp|dollars|euros|pounds)\b/.test(clause)) english.push('pay');

  const isQuestion = CHINESE_QUESTION.test(clause) && !CHINESE_REQUEST.test(clause);
  const chinese = KINDS.filter(({ chinese: pattern }) =>
    [...clause.matchAll(pattern)].some(({ 0: found, index }) => {
      const [before, after] = [clause.slice(0, index), clause.slice(index + found.length)];
      const isNoun =
        /[的已未没被]$/.test(before) ||
        /^(?:[了过]|[我他她]?们?的)/.test(after) ||
        (found === '告诉' && after.startsWith('我'));
      return !isQuestion && !isNoun && (!CHINESE_LOOKING.test(before) || /[把将]/.test(before));
    }),
  ).map(({ kind }) => kind);
  if (chinese.includes('reply')) chinese.push('send', 'comment');
  if (chinese.includes('forward')) chinese.push('send');
  return [...new Set([...english, ...chinese])];
}
