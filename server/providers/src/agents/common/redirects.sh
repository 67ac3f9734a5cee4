#!/bin/sh
check() {
  case $1 in *'>'*) ;; *) return ;; esac
  # The first word, after any `cd FOLDER &&` and any plain assignments.
  case $(printf '%s\n' "$1" | sed -En '1s/^ *(cd [^;&|<>#]*&& *)?([A-Za-z0-9_]+=[A-Za-z0-9_.,:/-]* +)*([A-Za-z./][A-Za-z0-9_./-]*)[ ;\\].*/\3/p') in
    '' | cd | chdir | pushd | popd | push-location | set-location) ;;
    declare | export | local | readonly | typeset | unset | unsetenv) ;;
    case | coproc | for | function | if | select | time | until | while) ;;
    *) return ;;
  esac
  echo 'Not run: a command that redirects output must begin with a program, so that the user is asked. Put "true; " in front.' >&2
  exit 2
}
