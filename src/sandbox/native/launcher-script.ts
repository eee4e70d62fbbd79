// The launcher: the one resident program in a Linux sandbox. It starts commands, works on files and relays connections.
import { PosternError } from '../../lib/errors.js';

/** Where the sandbox sees the sockets and programs that postern gives it. */
export const SHARED_INSIDE = '/run/postern';
/** Above the ports that the kernel hands out, so that no server of a command's wants it. */
export const PROXY_PORT = 61080;
/** Each connection to postern begins with a name of this length, which says what it is for. */
export const NAME_BYTES = 32;

/** The system calls that Perl has no function for, and whose numbers depend on the processor. */
const SYSTEM_CALLS: Readonly<Record<string, string>> = {
  x64: '157, 308, 272',
  arm64: '167, 268, 97',
  riscv64: '167, 268, 97',
  loong64: '167, 268, 97',
  arm: '172, 375, 337',
  ia32: '172, 346, 310',
  ppc64: '171, 350, 282',
  s390x: '172, 339, 303',
};

export function defineSystemCalls(): string {
  const numbers = SYSTEM_CALLS[process.arch];
  if (numbers) return `my ($PRCTL, $SETNS, $UNSHARE) = (${numbers});`;
  throw new PosternError('backend_unavailable', `The native sandbox does not run on ${process.arch}. Use docker.`);
}

const CONNECTIONS = String.raw`
sub put {
  my ($to, $bytes) = @_;
  for (my $at = 0; $at < length $bytes; ) { $at += syswrite($to, $bytes, 1 << 20, $at) // return 0 }
  1;
}
sub take {
  my ($from, $count, $bytes) = (@_, '');
  while (length $bytes < $count) { (sysread($from, $bytes, $count - length $bytes, length $bytes) // die) or last }
  $bytes;
}
sub unix {
  socket(my $socket, 1, 1, 0) or exit 1;
  connect($socket, pack 'S Z108', 1, "${SHARED_INSIDE}/$_[0]") or exit 1;
  $socket;
}
sub postern { my $socket = unix('launcher'); put($socket, pack 'A${NAME_BYTES}', $_[0]); $socket }
sub loopback { ([2, pack 'S n C4 x8', 2, $_[0], 127, 0, 0, 1], [10, pack 'S n x19 C x4', 10, $_[0], 1]) }
sub relay {
  my ($near, $far) = @_;
  my ($from, $to) = (fork // exit) ? ($near, $far) : ($far, $near);
  while (sysread $from, my $bytes, 65536) { put($to, $bytes) or do { shutdown $from, 2; last } }
  shutdown $to, 1;
}
my @listeners;
sub apart {
  return if fork // die;
  close $_->[0] for @listeners;
  open STDIN, '<', '/dev/null'; open STDOUT, '>', '/dev/null'; open STDERR, '>', '/dev/null';
  eval { $_[0]->() };
  exit;
}
sub listener {
  my ($family, $address, $serve) = @_;
  socket(my $socket, $family, 1, 0) or return 0;
  setsockopt($socket, 1, 2, 1);
  bind($socket, $address) and listen($socket, 128) and fcntl($socket, F_SETFL, O_NONBLOCK) or return 0;
  push @listeners, [$socket, $serve];
}
$do{proxy} = sub {
  listener(2, pack('S n x12', 2, ${PROXY_PORT}), sub {
    my $far = unix('proxy');
    put($far, sprintf "FROM %d\r\n", unpack 'x6 n', getsockname $_[0]);
    relay($_[0], $far);
  }) or die;
};
$do{listen} = sub {
  my ($port) = @_;
  my ($four, $six) = loopback($port);
  my $serve = sub { relay($_[0], postern("port $port")) };
  listener(@$four, $serve) or die;
  listener(@$six, $serve);
};
$do{dial} = sub {
  my ($name, $port) = @_;
  apart(sub {
    my $far = postern($name);
    for (loopback($port)) {
      my $near;
      return relay($near, $far) if socket($near, $_->[0], 1, 0) and connect($near, $_->[1]);
    }
  });
};`;

/**
 * Each command has a parent of its own that adopts its orphans (prctl 36), so its tree is exactly that parent's
 * descendants.
 */
const COMMANDS = String.raw`
$do{spawn} = sub {
  my ($name, $folder, $count, @words) = @_;
  apart(sub {
    $SIG{CHLD} = 'DEFAULT';
    $SIG{$_} = 'IGNORE' for qw(HUP INT TERM);
    my ($control, @pipes) = map { postern("$name $_") } qw(control 0 1 2);
    my $fail = sub { put($control, "failed $_[0]\ndone\n"); exit };
    chdir $folder or $fail->('folder');
    syscall($PRCTL, 36, 1, 0, 0, 0);
    pipe(my $hear, my $tell) or $fail->($! + 0);
    my $pid = fork // $fail->($! + 0);
    if (!$pid) {
      POSIX::setsid();
      $SIG{$_} = 'DEFAULT' for qw(HUP INT TERM PIPE);
      POSIX::dup2(fileno $pipes[$_], $_) for 0 .. 2;
      my @argv = splice @words, 0, $count;
      %ENV = @words;
      exec { $argv[0] } @argv;
      put($tell, $! + 0);
      POSIX::_exit(127);
    }
    close $_ for $tell, @pipes;
    if (my $errno = take($hear, 8)) { wait; $fail->($errno) }
    put($control, "started $pid $$\n");
    my $news = '';
    while ((my $ended = waitpid -1, $news ? POSIX::WNOHANG() : 0) >= 0) {
      $news = "exited $?\n" if $ended == $pid;
      if (!$ended) { put($control, $news); $news = '' }
    }
    put($control, $news . "done\n");
    POSIX::_exit(0);
  });
};
$do{signal} = sub {
  my ($root, $signal) = @_;
  my (%children, @found);
  opendir(my $all, '/proc') or die;
  for my $pid (grep /^\d+$/, readdir $all) {
    open(my $stat, '<', "/proc/$pid/stat") or next;
    my ($parent) = eval { take($stat, 512) } =~ /.*\) \S (\d+)/s or next;
    push @{ $children{$parent} }, $pid;
  }
  my @next = $root;
  while (@next = map { @{ delete $children{$_} // [] } } @next) { push @found, @next }
  kill $signal, @found;
  kill 'CONT', $root;
};`;

/** Nothing under /proc is opened, since /proc/self would be the launcher's own memory. */
const FILES = String.raw`
my $proc = (stat '/proc')[0];
sub regular {
  sysopen(my $file, $_[0], $_[1] | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY) or die;
  -f $file or die "not_a_file\n";
  (stat _)[0] != $proc or die "EACCES\n";
  $file;
}
$do{resolve} = sub {
  my ($at, $links, @parts) = ('', 0, split m{/}, $_[0]);
  while (defined(my $part = shift @parts)) {
    next if $part eq '' or $part eq '.';
    if ($part eq '..') { $at =~ s{/[^/]*\z}{}; next }
    my $target = readlink "$at/$part";
    if (!defined $target) { $at .= "/$part"; next }
    die "ELOOP\n" if ++$links > 40;
    $at = '' if $target =~ m{^/};
    unshift @parts, split m{/}, $target;
  }
  length $at ? $at : '/';
};
$do{facts} = sub { my @facts = lstat $_[0] or die; "@facts[2, 7, 9, 3] $facts[0]:$facts[1]" };
$do{list} = sub {
  opendir(my $folder, $_[0]) or die;
  join "\0", map { ((lstat "$_[0]/$_")[2] // 0) . "/$_" } grep !/^\.\.?\z/, readdir $folder;
};
$do{read} = sub { my $file = regular($_[0], O_RDONLY); sysseek($file, $_[2], 0) or die; take($file, $_[1]) };
$do{remove} = sub { lstat $_[0] or die; (-d _ ? rmdir $_[0] : unlink $_[0]) or die };
sub folders {
  my ($path) = @_;
  return if $path eq '' or -d $path;
  folders($path =~ s{/[^/]*\z}{}r);
  mkdir $path or die($! == POSIX::EEXIST() ? "ENOTDIR\n" : '');
}
$do{write} = sub {
  my ($path, $draft, $mode, $bytes) = @_;
  my ($folder, $file) = $path =~ s{/[^/]*\z}{}r;
  my @old = lstat $path;
  die "not_a_file\n" if @old and not -f _;
  if (@old) { $file = regular($path, O_WRONLY); $mode = $old[2] & 07777 } else { folders($folder) }
  # A rename would leave the file's other names with the old content.
  return overwrite($file, $bytes) if $old[3] > 1;
  if (sysopen my $new, "$folder/$draft", O_WRONLY | O_CREAT | O_EXCL, $mode eq '' ? 0666 : 0600) {
    return if put($new, $bytes) and (!@old or "@old[4, 5]" eq "@{[ (stat $new)[4, 5] ]}" or chown @old[4, 5], $new)
      and ($mode eq '' or chmod $mode, $new) and close $new and rename "$folder/$draft", $path;
    my $errno = $! + 0;
    unlink "$folder/$draft";
    $! = $errno;
  }
  # A writable file can sit in a read-only folder, have another owner or be a mount point.
  $file and grep { $! == $_ } POSIX::EACCES(), POSIX::EPERM(), POSIX::EBUSY(), POSIX::EROFS(), POSIX::EINVAL() or die;
  overwrite($file, $bytes);
};
# The room is taken first, so that a full disk leaves the old content as it was.
sub overwrite {
  my ($file, $bytes) = @_;
  my $size = sysseek($file, 0, 2) + 0;
  if (length $bytes > $size and not put($file, substr $bytes, $size)) { { local $!; truncate $file, $size } die }
  sysseek($file, 0, 0) and put($file, $bytes) and truncate $file, length $bytes or die;
}`;

/** A request is a length and counted words. A reply is a length, a fault or nothing, a NUL and the result. */
const SERVE = String.raw`
sub reply { put(\*STDOUT, pack 'N/a*', "$_[0]\0$_[1]") or exit }
reply('', 'ready');
while (1) {
  my $ready = '';
  vec($ready, $_, 1) = 1 for 0, map { fileno $_->[0] } @listeners;
  select($ready, undef, undef, undef) > 0 or next;
  for my $listener (grep { vec $ready, fileno $_->[0], 1 } @listeners) {
    accept(my $near, $listener->[0]) or next;
    eval { apart(sub { $listener->[1]->($near) }) };
  }
  vec($ready, 0, 1) or next;
  my ($verb, @words) = unpack '(N/a*)*', take(\*STDIN, unpack('N', take(\*STDIN, 4)) || exit);
  my $result = eval { $do{$verb}->(@words) // '' };
  defined $result ? reply('', $result) : reply($@ =~ /^(\w+)\n/ ? $1 : $! + 0 || 'EIO', '');
}`;

/**
 * In Perl, which nearly every Linux has, forks in a fraction of a millisecond and needs no compiler. As process 1 it
 * gets no signal from a command, and prctl 4 keeps commands from its memory and descriptors. It has no right that they
 * lack, so nothing outside rests on that.
 */
export function launcherScript(): string {
  const start = `use Fcntl; use POSIX (); ${defineSystemCalls()} my %do;
$0 = 'sandbox'; $SIG{$_} = 'IGNORE' for qw(CHLD PIPE);
syscall($PRCTL, 4, 0, 0, 0, 0) == 0 or die "prctl: $!\\n";`;
  return [start, CONNECTIONS, COMMANDS, FILES, SERVE].join('\n');
}
