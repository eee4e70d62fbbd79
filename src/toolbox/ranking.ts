// Ranks tools against a query. Loaded at the first search.
import { stemmer } from 'stemmer';
import { asObject, isJsonObject, type Json } from '../lib/json.js';
import type { ToolSpec } from '../types/model.js';

export type Searchable = Omit<ToolSpec, 'name'> & { readonly mcp?: { readonly server: string; readonly tool: string } };

/** BM25F: each field has a weight, and a share of its length that counts against it. */
const FIELDS = [
  { weight: 3, lengthShare: 0.5, text: (tool: Searchable) => tool.mcp?.tool ?? '' },
  { weight: 1, lengthShare: 0.3, text: (tool: Searchable) => tool.mcp?.server ?? '' },
  { weight: 1, lengthShare: 0.6, text: (tool: Searchable) => tool.description.slice(0, MAX_FIELD_CHARS) },
  {
    weight: 0.3,
    lengthShare: 0.75,
    text: (tool: Searchable) => parameterText(tool.inputSchema, 2).slice(0, MAX_FIELD_CHARS),
  },
] as const;
const SATURATION = 1.5;
/** What a word counts for when only its kin is there. */
const KINDRED_WEIGHT = 0.6;
/** The bonus of a tool whose whole name is in the query: the rest of a name is something that was not asked for. */
const NAME_BONUS = 0.5;
const MAX_FIELD_CHARS = 2_000;
const MAX_QUERY_CHARS = 1_000;

/** `inName` is the term's share of the tool's name. */
type Posting = { at: number; frequency: number; inName: number };

export class ToolIndex<T extends Searchable> {
  readonly #tools: readonly T[];
  readonly #language: Language = createLanguage();
  readonly #postings = new Map<string, Posting[]>();

  constructor(tools: readonly T[]) {
    this.#tools = tools;
    const fields = FIELDS.map((field) => {
      const terms = tools.map((tool) => this.#language.terms(field.text(tool)));
      return { ...field, terms, meanLength: terms.reduce((sum, { length }) => sum + length, 0) / tools.length || 1 };
    });
    for (const at of tools.keys()) {
      for (const [order, { weight, lengthShare, terms: all, meanLength }] of fields.entries()) {
        const terms = all[at] ?? [];
        const frequency = weight / (1 - lengthShare + (lengthShare * terms.length) / meanLength);
        for (const term of terms) this.#count(term, { at, frequency, inName: order === 0 ? 1 / terms.length : 0 });
      }
    }
  }

  /** Best first. A tool that shares no term with the query is left out. */
  search(query: string, limit: number): T[] {
    const count = this.#tools.length;
    const [scores, named] = [new Float64Array(count), new Float64Array(count)];
    for (const term of new Set(this.#language.terms(query.slice(0, MAX_QUERY_CHARS)))) {
      // Each word of the query counts once for a tool, by its best match.
      const best = new Map<number, number>();
      const ownRarity = this.#rarity(term);
      for (const variant of [term, ...this.#language.kindred(term)]) {
        const share = variant === term ? 1 : KINDRED_WEIGHT;
        const weight = share * Math.min(ownRarity, this.#rarity(variant));
        for (const { at, frequency, inName } of this.#postings.get(variant) ?? []) {
          best.set(at, Math.max(best.get(at) ?? 0, (weight * frequency) / (frequency + SATURATION)));
          named[at] = (named[at] ?? 0) + share * inName;
        }
      }
      for (const [at, score] of best) scores[at] = (scores[at] ?? 0) + score;
    }
    const exact = query.trim();
    const final = scores.map((score, at) =>
      this.#tools[at]?.mcp?.tool === exact ? score + 1e6 : score * (1 + NAME_BONUS * Math.min(1, named[at] ?? 0)),
    );
    const least = Math.max(Number.MIN_VALUE, final.toSorted().at(-limit) ?? 0);
    return this.#tools
      .flatMap((tool, at) => ((final[at] ?? 0) >= least ? { tool, score: final[at] ?? 0 } : []))
      .sort((a, b) => b.score - a.score)
      .slice(0, limit)
      .map(({ tool }) => tool);
  }

  #count(term: string, posting: Posting): void {
    const postings = this.#postings.get(term) ?? [];
    this.#postings.set(term, postings);
    const last = postings.at(-1);
    if (last?.at !== posting.at) postings.push(posting);
    else {
      last.frequency += posting.frequency;
      last.inName += posting.inName;
    }
  }

  #rarity(term: string): number {
    const having = this.#postings.get(term)?.length ?? 0;
    return Math.log(1 + (this.#tools.length - having + 0.5) / (having + 0.5));
  }
}

function parameterText(schema: Json | undefined, depth: number): string {
  if (!isJsonObject(schema) || depth < 0) return '';
  const own = [schema.description, schema.enum].flat().filter((text) => typeof text === 'string');
  const properties = Object.entries(asObject(schema.properties));
  const inner = properties.map(([name, property]) => `${name} ${parameterText(property, depth - 1)}`);
  return [...own, ...inner, parameterText(schema.items, depth - 1)].join(' ');
}

const RUN =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{N}])+/gu;
const UNSPACED = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/u;
const CAMEL_JOINT = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{3})(?=\p{N})/u;

export interface Language {
  /** The terms of a text, in order. */
  terms(text: string): string[];
  /** Terms that mean about the same. */
  kindred(term: string): readonly string[];
}

export function createLanguage(): Language {
  const stop = new Set(STOP_WORDS.split(/\s+/));
  const english = new Map(CHINESE.split(/\s*,\s*/).map((entry) => [entry.slice(0, 2), entry.slice(3).split(' ')]));
  const groups = KINDRED.map((group) => group.split(' ').map((word) => stemmer(word)));
  const known = new Map<string, string[]>();

  const stems = (words: readonly string[]): string[] =>
    words.flatMap((word) => (stop.has(word.toLowerCase()) ? [] : stemmer(word)));
  /** `GitHub` is found as one word or as two. */
  const ofWord = (word: string): string[] => {
    const parts = word.split(CAMEL_JOINT);
    return stems(parts.length === 2 ? [...parts, word] : parts);
  };
  /** Chinese has no spaces, so every pair of characters is a term, and a common word brings its English with it. */
  const ofUnspaced = (run: string): string[] => {
    const pairs = Array.from({ length: Math.max(1, run.length - 1) }, (_, at) => run.slice(at, at + 2));
    return pairs.flatMap((pair) => [pair, ...stems(english.get(pair) ?? [])]);
  };
  const ofRun = (run: string): string[] => {
    const terms = known.get(run) ?? (UNSPACED.test(run) ? ofUnspaced(run) : ofWord(run));
    if (known.size < 100_000) known.set(run, terms);
    return terms;
  };
  return {
    terms: (text) => (text.normalize('NFKC').match(RUN) ?? []).flatMap(ofRun),
    kindred: (term) => groups.flatMap((group) => (group.includes(term) ? group.filter((other) => other !== term) : [])),
  };
}

const STOP_WORDS = `a about above after also an and any are as at be been before being below between both but by can
could do does each etc for from had has have how i if in including into is it its may me more most must my of on onto or other
our over per please should so some such than that the their them then there these they this those through to under up upon us
use used using via want was we were what when where whether which while who will with within would you your mcp tool server`;

/** Words that people and tool authors use for one thing. */
const KINDRED: readonly string[] = [
  'get fetch retrieve obtain acquire',
  'read open load view',
  'search find query lookup discover locate',
  'list enumerate show',
  'create make generate build new produce',
  'write save store',
  'add insert append',
  'update edit modify change',
  'delete remove erase',
  'run execute launch',
  'send post publish',
  'convert transform export',
  'calculate compute',
  'check verify validate',
  'analyze analyse analysis',
  'compare comparison diff',
  'chart graph plot diagram visualize',
  'image picture photo',
  'directory folder dir',
  'document doc docx',
  'documentation docs',
  'presentation slide powerpoint ppt pptx',
  'spreadsheet excel workbook sheet xlsx',
  'markdown md',
  'repository repo',
  'database db sql',
  'webpage website url page',
  'email mail',
  'information info details',
  'latest recent newest',
  'trending popular hot top',
  'location place address',
  'route directions',
  'paper article',
  'date time today',
];

/** Common two-character words of tool descriptions, so that either language finds the other's tools. */
const CHINESE = `获取 get, 查询 query search, 搜索 search, 查找 find, 检索 search, 列出 list, 列表 list, 读取 read, 写入 write,
保存 save, 创建 create, 新建 create, 生成 generate, 添加 add, 更新 update, 修改 edit, 编辑 edit, 删除 delete, 发送 send, 发布 publish,
上传 upload, 下载 download, 转换 convert, 翻译 translate, 计算 calculate, 分析 analyze, 执行 execute, 运行 run, 推荐 recommend,
登录 login, 提取 extract, 识别 recognize, 播放 play, 文件 file, 文档 document, 目录 directory, 图片 image, 图像 image, 图表 chart,
表格 table, 视频 video, 音乐 music, 语音 speech, 文本 text, 内容 content, 网页 webpage, 网站 website, 链接 link, 数据 data,
信息 information, 详情 details, 消息 message, 邮件 email, 用户 user, 评论 comment, 文章 article, 论文 paper, 笔记 note, 新闻 news,
资讯 news, 热门 popular, 热点 trending, 热榜 trending, 热搜 trending, 排行 ranking, 最新 latest, 实时 realtime, 当前 current,
历史 history, 天气 weather, 预报 forecast, 日期 date, 时间 time, 日历 calendar, 日程 schedule, 任务 task, 项目 project, 代码 code,
仓库 repository, 地图 map, 地址 address, 位置 location, 坐标 coordinates, 城市 city, 路线 route, 距离 distance, 附近 nearby,
车站 station, 火车 train, 列车 train, 车票 ticket, 机票 flight ticket, 航班 flight, 酒店 hotel, 股票 stock, 基金 fund, 价格 price,
市场 market, 汇率 exchange rate, 交易 trade, 支付 payment, 订单 order, 商品 product, 公司 company, 科技 technology, 电影 movie,
游戏 game, 书籍 book, 小说 novel, 菜谱 recipe, 食材 ingredient, 分类 category, 报告 report, 状态 status, 配置 configuration`;
