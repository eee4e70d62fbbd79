import { DEFINE_NEWLINE } from './quote.js';

/** Functions that read. They work with the utilities of GNU, BusyBox and BSD, and start as few of them as they can. */
export const READERS = `
${DEFINE_NEWLINE}
fail() { echo "$1"; return 1; }
resolve() {
  todo=$1 at= links=0
  while [ -n "$todo" ]; do
    part=\${todo%%/*}
    case $todo in */*) todo=\${todo#*/} ;; *) todo= ;; esac
    case $part in ''|.) continue ;; ..) at=\${at%/*}; continue ;; esac
    [ -L "$at/$part" ] || { at=$at/$part; continue; }
    links=$((links + 1))
    [ $links -le 40 ] || { fail 'Too many levels of symbolic links'; return; }
    target=$(readlink -n "$at/$part" && echo x) || return
    case $target in /*) at= ;; esac
    todo=\${target%x}/$todo
  done
  printf %s "\${at:-/}"
}
if stat -c %f / >/dev/null 2>&1; then facts() { stat -c '%f %s %Y %h %d:%i' "$1"; }; else facts() { stat -f '%Xp %z %m %l %d:%i' "$1"; }; fi
list() {
  [ -d "$1" ] && [ -r "$1" ] || { ls "$1/"; return 1; }
  for path in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -L "$path" ]; then kind=link; elif [ -f "$path" ]; then kind=file; elif [ -d "$path" ]; then kind=folder
    elif [ -e "$path" ]; then kind=special; else continue; fi
    printf '%s/%s\\000' $kind "\${path##*/}"
  done
}
bytes() {
  if [ -L "$1" ]; then fail 'Too many levels of symbolic links'
  elif [ -e "$1" ] && ! [ -f "$1" ]; then fail 'Not a regular file'
  elif [ "$3" = 0 ] || ! [ -r "$1" ]; then head -c "$2" "$1"
  else tail -c "+$(($3 + 1))" "$1" 2>/dev/null | head -c "$2"; fi
}
remove() { if [ -d "$1" ] && ! [ -L "$1" ]; then rmdir "$1"; else rm "$1" </dev/null; fi; }
`;

/**
 * Takes a path, a size, a name for the draft and perhaps a mode, and the content as its input. Nothing is replaced
 * until all of it has arrived. A file that cannot be swapped, such as a mount point or one with other hard links, is
 * written over.
 */
export const WRITER = `
file=$1 draft=\${1%/*}/$3
if [ -L "$file" ] || { [ -e "$file" ] && ! [ -f "$file" ]; }; then echo 'Not a regular file' >&2; exit 1; fi
trap 'rm -f "$draft"' EXIT
swap=true
if [ -e "$file" ]; then
  true >>"$file" || exit
  cp -p "$file" "$draft" 2>/dev/null || { rm -f "$draft"; draft=$(mktemp) swap=false; }
  (set -f; set -- $(ls -ld "$file"); [ "$2" = 1 ]) || swap=false
else
  mkdir -p "\${file%/*}/" && true >"$draft" || exit
  [ -z "$4" ] || chmod "$4" "$draft" || exit
fi
cat >"$draft" || exit
[ $(wc -c <"$draft") -eq "$2" ] || { echo 'Only a part of the content arrived' >&2; exit 1; }
{ $swap && mv -f "$draft" "$file" 2>/dev/null; } || cat "$draft" >"$file"
`;
