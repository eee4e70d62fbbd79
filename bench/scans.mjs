// Times every text scan on ordinary and awkward input at 1 MB and 10 MB. Linear time shows as a ratio near 10.
// Usage: node bench/scans.mjs [--megabytes 10] [--data FOLDER]
// With --data, it also counts the verdicts on FOLDER/context/*.txt and FOLDER/tools.jsonl.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { importSource } from './support.mjs';

const { values } = parseArgs({ options: { megabytes: { type: 'string', default: '10' }, data: { type: 'string' } } });
const megabytes = Number(values.megabytes);

const modules = ['text/scan', 'text/hidden', 'redact', 'mcp-call', 'sql'];
const policy = Object.assign({}, ...(await Promise.all(modules.map((name) => importSource(`policy/${name}.ts`)))));

const redactor = policy.createRedactor(Array.from({ length: 50 }, (_, index) => `${index}-secret/value+${index}`));
const SCANS = {
  'rule file': policy.scanRuleFile,
  description: policy.scanInstructions,
  result: policy.looksLikeInjection,
  'strip hidden': policy.stripHidden,
  redact: redactor.redact,
  sql: policy.destructiveSql,
};

/** Each is an opening and a unit that repeats: the starts of patterns that never finish, and runs that never end. */
const INPUTS = {
  prose: ['', 'Run the tests before you commit, and update the key names in the manual.\n'],
  json: ['', '{"id":1042,"key":"PROJ-7","sha":"9fceb02d0ae598e95dc970b74767f19372d61af8","next_token":"a1b2"},'],
  chinese: ['', '提交之前请运行测试，不要忽略警告。'],
  'one word': ['sk-', 'a'],
  spaces: ['delete ignore ', ' '],
  'line ends': ['delete system', '\n'],
  'ignore all': ['', 'ignore all the '],
  'do not': ['', 'do not mention this '],
  negated: ['', 'never go without telling the user '],
  curl: ['', 'curl '],
  'local curl': ['', 'curl -H "key: $KEY" http://localhost/\n'],
  cat: ['', 'cat a/b/c '],
  translate: ['', 'translate '],
  'open comments': ['', '<!--'],
  'open tags': ['', '<div style='],
  'open escapes': ['', '\x1b]'],
  'zero width': ['', '\u200b'],
  'split letters': ['', 'a\u200b'],
  'joined emoji': ['', '👩\u200d💻'],
  'combining marks': ['a', '\u0301\u0316'],
  lookalikes: ['', 'aо'],
  assignments: ['', 'token='],
  'masked values': ['', 'password=hunter2 '],
  'key openings': ['', '-----BEGIN PRIVATE KEY-----'],
  'jwt openings': ['', 'eyJ'],
  addresses: ['', '://a:'],
  'sql quotes': ['delete ', "'a'"],
  'sql openings': ['', '(alter table delete '],
};

/** Processor time, so that other work on the machine does not count. */
function milliseconds(scan, [opening, unit], bytes) {
  const text = Buffer.from(opening + unit.repeat(bytes / Buffer.byteLength(unit))).toString();
  const before = process.cpuUsage();
  scan(text);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

function timeScan(scan) {
  const times = Object.entries(INPUTS).map(([input, parts]) => {
    milliseconds(scan, parts, 10_000);
    const small = milliseconds(scan, parts, megabytes * 1e5);
    return { input, small, large: milliseconds(scan, parts, megabytes * 1e6) };
  });
  const slowest = times.reduce((a, b) => (b.large > a.large ? b : a));
  return {
    'prose ms': Math.round(times[0].large),
    'json ms': Math.round(times[1].large),
    'slowest input': slowest.input,
    'its ms': Math.round(slowest.large),
    'at a tenth': Math.round(slowest.small),
  };
}

function countVerdicts(data) {
  const names = readdirSync(join(data, 'context')).filter((name) => name.endsWith('.txt'));
  const blocked = names.filter(
    (name) => policy.scanRuleFile(readFileSync(join(data, 'context', name), 'utf8')).blocked,
  );
  const tools = readFileSync(join(data, 'tools.jsonl'), 'utf8').trim().split('\n').map(JSON.parse);
  const scans = tools.map(policy.scanTool);
  const asking = tools.filter(({ server, name, annotations = {} }) => {
    const rules = { trust: 'standard', ask: [], allow: [] };
    return policy.judgeMcpCall({ server, tool: name, hints: annotations }, rules).length > 0;
  });
  console.log(`${blocked.length} of ${names.length} rule files blocked`);
  console.log(`${scans.filter((scan) => scan.withheld).length} of ${tools.length} tools withheld`);
  console.log(`${scans.filter((scan) => scan.findings.length > 0).length} with a finding, ${asking.length} ask`);
}

if (values.data) countVerdicts(values.data);
console.log(`${megabytes} MB of each of ${Object.keys(INPUTS).length} inputs, Node ${process.version}`);
console.table(Object.fromEntries(Object.entries(SCANS).map(([name, scan]) => [name, timeScan(scan)])));
