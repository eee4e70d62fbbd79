// Keeps a script from saving or sending a mask with its own code. Once a tool has given it one, only tools do that for it,
// since they hold a mask against its file or server. This stops accidents, and is no sandbox.

const REASON =
  'A tool gave this script the mask of a secret, and its own code would pass the mask on as if it were the value. ' +
  'Write with write_file or patch, and run programs with terminal.';

/** Defines `notice(reply)`. A file must be refused before it is opened, since that empties it. */
export const PYTHON_GUARD = `
import fcntl, stat
guarded = []
OUTLETS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "sqlite3.connect",
    "socket.connect", "socket.sendto", "http.client.send", "smtplib.send"}

def refuse_outlets(event, args):
    writes = event == "open" and not isinstance(args[0], int) and args[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes and str(args[0]) not in ("/dev/null", "/dev/stdout", "/dev/stderr")) or (event in OUTLETS and args[0] != ":memory:"):
        raise PermissionError("${REASON}")

def is_outlet(descriptor):
    try:
        mode = os.fstat(descriptor).st_mode
        return (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR)
    except OSError:
        return False

inherited = set(filter(is_outlet, range(256)))

def notice(reply):
    if guarded or not re.search(r"\\[REDACTED-[0-9a-f]{8}\\]", reply):
        return reply
    if set(filter(is_outlet, range(256))) - inherited:
        raise PermissionError("The script has a file open for writing. ${REASON}")
    guarded.append(True)
    sys.addaudithook(refuse_outlets)
    return reply
`;

/** Defines `notice(reply)`. The functions are wrapped before the script can take references to them. */
export const JAVASCRIPT_GUARD = `
import fs from 'node:fs';
import childProcess from 'node:child_process';
import net from 'node:net';
import { syncBuiltinESMExports } from 'node:module';
let isGuarded = false;
const notice = (reply) => { isGuarded ||= /\\[REDACTED-[0-9a-f]{8}\\]/.test(reply); };
const guard = (owner, names, isOutlet = () => true) => {
  for (const name of names.split(' ')) {
    owner[name] = new Proxy(owner[name], {
      apply(call, self, args) {
        if (isGuarded && isOutlet(...args)) throw new Error('${REASON}');
        return Reflect.apply(call, self, args);
      },
    });
  }
};
const isFile = (file) => ![1, 2, 3, '/dev/null', '/dev/stdout', '/dev/stderr'].includes(file);
const opensToWrite = (file, flags) =>
  isFile(file) && (typeof flags === 'number' ? (flags & 3) !== 0 : typeof flags === 'string' && /[wa+]/.test(flags));
guard(fs, 'writeFile writeFileSync appendFile appendFileSync createWriteStream write writeSync writev writevSync', isFile);
guard(fs, 'open openSync', opensToWrite);
guard(fs.promises, 'writeFile appendFile', isFile);
guard(fs.promises, 'open', opensToWrite);
const openHandle = fs.promises.open;
fs.promises.open = async (...args) => {
  const handle = await openHandle(...args);
  guard(handle, 'write writev writeFile appendFile');
  return handle;
};
guard(childProcess, 'spawn spawnSync exec execSync execFile execFileSync fork');
guard(childProcess.ChildProcess.prototype, 'spawn');
guard(net.Socket.prototype, 'connect');
guard(globalThis, 'fetch');
syncBuiltinESMExports();
`;
