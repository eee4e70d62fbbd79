// The programs that start a script and give it its functions.
import { JAVASCRIPT_GUARD, PYTHON_GUARD } from './guards.js';

export type Language = 'python' | 'javascript';

/**
 * Sets up the script's descriptors and folder on whichever machine it runs: 3 and 4 talk to postern, and all that the
 * script prints goes to stderr. It takes the language, the mode, postern's own Node and the runtime's source.
 */
export const LAUNCH = `exec 3>&1 4<&0 1>&2 </dev/null
if [ "$2" = strict ]; then
  for home in "$VIRTUAL_ENV" "$CONDA_PREFIX"; do
    [ -z "$home" ] || PATH=$(printf %s "$PATH" | tr : '\\n' | grep -vxF "$home/bin" | paste -sd: -)
  done
  unset VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYTHONHOME NODE_PATH
  scratch=$(mktemp -d) && cd "$scratch" || exit 1
  trap 'cd / && rm -rf "$scratch"' EXIT
  trap 'exit 143' TERM
else
  for home in "$VIRTUAL_ENV" "$CONDA_PREFIX" "$PWD/.venv" "$PWD/venv"; do
    [ -n "$home" ] && [ -x "$home/bin/python" ] && PATH=$home/bin:$PATH && python=$home/bin/python && break
  done
fi
if [ "$1" = javascript ]; then
  [ -x "$3" ] && node=$3
  "\${node:-node}" --input-type=module -e "$4"
else
  "\${python:-python3}" -u -c "$4"
fi`;

/** Reads `{code, tools, mark}`, then sends `{name, args}` for each call and reads its value, one JSON line each. */
const PYTHON = `
import sys
# A file of the project, such as token.py, must not stand in for what is imported here.
search_path, sys.path = sys.path, [folder for folder in sys.path if folder]
import json, linecache, os, re, shlex, threading, time, tokenize, traceback, types
${PYTHON_GUARD}
sys.path = search_path
requests, replies, lock = os.fdopen(3, "w"), os.fdopen(4, encoding="utf-8"), threading.Lock()
os.set_inheritable(3, False)
os.set_inheritable(4, False)
job = json.loads(replies.readline())
getattr(sys, "set_int_max_str_digits", int)(0)

class Exact(float):
    """A float that is printed, and written as JSON, with the digits that it came with."""
    def __repr__(self):
        return self.digits

def read_float(digits):
    if repr(float(digits)) == digits:
        return float(digits)
    number = Exact(digits)
    number.digits = digits
    json.JSONEncoder.iterencode = encode_exactly
    return number

def marked(value):
    if isinstance(value, dict):
        return {key: marked(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [marked(item) for item in value]
    return job["mark"] + value.digits if isinstance(value, Exact) else value

def encode_exactly(self, value, _one_shot=False, encode=json.JSONEncoder.iterencode):
    text = "".join(encode(self, marked(value), _one_shot))
    return [re.sub('"' + job["mark"] + '([^"]+)"', lambda found: found[1], text)]

def function(name, parameters):
    def call(*values, **named):
        if len(values) == 1 and isinstance(values[0], dict):
            named, values = {**values[0], **named}, ()
        if len(values) > len(parameters):
            raise TypeError(f"{name} takes at most {len(parameters)} arguments")
        line = json.dumps({"name": name, "args": {**dict(zip(parameters, values)), **named}}, default=str, allow_nan=False)
        with lock:
            print(line, file=requests, flush=True)
            return json.loads(notice(replies.readline()), parse_float=read_float)
    call.__name__ = name
    return call

def json_parse(text):
    return json.loads(text.lstrip(chr(0xFEFF)), strict=False, parse_float=read_float)

def retry(fn, max_attempts=3, delay=2):
    for failures in range(max_attempts - 1):
        try:
            return fn()
        except Exception:
            time.sleep(delay * 2 ** failures)
    return fn()

functions = {name: function(name, parameters) for name, parameters in job["tools"].items()}
functions.update(json_parse=json_parse, shell_quote=shlex.quote, retry=retry)
tools = types.ModuleType("postern_tools")
vars(tools).update(functions)
sys.modules["postern_tools"] = sys.modules["hermes_tools"] = tools
main = sys.modules["__main__"] = types.ModuleType("__main__")
vars(main).update(functions)
linecache.cache["script.py"] = (0, None, job["code"].splitlines(True), "script.py")
try:
    exec(compile(job["code"], "script.py", "exec"), vars(main))
except Exception as error:
    traceback.print_exception(type(error), error, error.__traceback__.tb_next)
    sys.exit(1)
`;

/** The script is evaluated as a module of its own, so `import` and top-level `await` work from the working folder. */
const JAVASCRIPT = `
import { readSync, writeSync } from 'node:fs';
import { createRequire, register } from 'node:module';
import { pathToFileURL } from 'node:url';
${JAVASCRIPT_GUARD}
const patiently = (io) => {
  for (;;) {
    try { return io(); } catch (error) { if (error.code !== 'EAGAIN') throw error; }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
  }
};
const receive = () => {
  const chunks = [];
  while (chunks.at(-1)?.at(-1) !== 10) {
    const chunk = Buffer.allocUnsafe(65536);
    const size = patiently(() => readSync(4, chunk));
    if (size === 0) process.exit(1);
    chunks.push(Buffer.from(chunk.subarray(0, size)));
  }
  return Buffer.concat(chunks).toString();
};
const job = JSON.parse(receive());
class Exact extends Number {
  #digits;
  constructor(digits) { super(digits); this.#digits = digits; }
  toString() { return this.#digits; }
  toJSON() { return job.mark + this.#digits; }
  [Symbol.toPrimitive](hint) { return hint === 'string' ? this.#digits : this.valueOf(); }
  [Symbol.for('nodejs.util.inspect.custom')]() { return this.#digits; }
}
const revive = (_key, value) => {
  if (typeof value !== 'string' || !value.startsWith(job.mark)) return value;
  const digits = value.slice(job.mark.length);
  return /^-?[0-9]+$/.test(digits) ? BigInt(digits) : new Exact(digits);
};
// So that a script can print what it was given.
const stringify = JSON.stringify;
BigInt.prototype.toJSON = function () { return job.mark + this; };
JSON.stringify = (...given) => stringify(...given)?.replace(new RegExp('"' + job.mark + '([^"]+)"', 'g'), '$1');
for (const [name, parameters] of Object.entries(job.tools)) {
  globalThis[name] = (...values) => {
    const isNamed = values.length === 1 && values[0]?.constructor === Object;
    const args = isNamed ? values[0] : Object.fromEntries(values.map((value, at) => [parameters[at], value]));
    const line = Buffer.from(JSON.stringify({ name, args }) + '\\n');
    for (let sent = 0; sent < line.length; ) sent += patiently(() => writeSync(3, line, sent));
    const reply = receive();
    notice(reply);
    return JSON.parse(reply, reply.includes(job.mark) ? revive : undefined);
  };
}
const script = pathToFileURL('postern-script.mjs').href;
const names = Object.keys(job.tools).join();
const tools = 'export const {' + names + '} = globalThis; export default {' + names + '};';
const sources = { [script]: job.code, 'postern:tools': tools };
const hooks = \`let sources;
  export const initialize = (data) => { sources = data; };
  export const resolve = (name, context, next) => {
    const url = /^(postern|hermes)_tools$/.test(name) ? 'postern:tools' : name;
    return Object.hasOwn(sources, url) ? { url, shortCircuit: true } : next(name, context);
  };
  export const load = (url, context, next) =>
    Object.hasOwn(sources, url) ? { format: 'module', source: sources[url], shortCircuit: true } : next(url, context);\`;
process.noDeprecation = true;
register('data:text/javascript,' + encodeURIComponent(hooks), { data: sources });
const load = createRequire(script);
globalThis.require = (name) => (/^(postern|hermes)_tools$/.test(name) ? globalThis : load(name));
await import(script);
`;

export const RUNTIMES: Readonly<Record<Language, string>> = { python: PYTHON, javascript: JAVASCRIPT };
