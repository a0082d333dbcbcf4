# bash reads this before a rehearsed script, through BASH_ENV. It notes each of the script's commands in a file, and
# lets the script carry on past one that a stand-in may have made fail. A package's tests carry on past every failure.
# shellcheck shell=bash
if [[ -n "${FEEDWRIGHT_REHEARSAL_TESTS-}" ]]; then
  [[ "${0##*/}" =~ ^(conda_test_runner|run_test|script[0-9]+)\.sh$ ]] || return 0
else
  [[ "$0" == */conda_build.sh || "$0" == "${RECIPE_DIR-/no/folder}"/* || "$0" == "${SRC_DIR-}/${0##*/}" ]] || return 0
  [[ "$0" == *.sh ]] || return 0
fi
_feedwright_state="${FEEDWRIGHT_REHEARSAL_SCRIPT}" _feedwright_last='' _feedwright_paused='' _feedwright_recent=('' '' '')

_feedwright_note() {
  local file="${BASH_SOURCE[2]-$0}" text="${3//$'\n'/ }"
  [[ "${file}" == /* ]] || file="${PWD}/${file}"
  printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$2" "${file}" "${BASH_LINENO[1]}" "${text:0:500}" >> "${_feedwright_state}/events"
}

# What follows a failure, as in `ctest || exit 1`, belongs to the same step.
_feedwright_step() {
  [[ "$2" != "${_feedwright_last}" && "${FUNCNAME[1]-}" != exit && "${FUNCNAME[1]-}" != _feedwright_* ]] || return 0
  _feedwright_last="$2"
  if [[ -z "${_feedwright_paused}" ]]; then
    [[ "$1" == 0 && ("$2" != exit\ * || ! -s "${_feedwright_state}/touched") ]] || return 0
  fi
  [[ "${_feedwright_paused}" != errexit ]] || set -e
  _feedwright_paused='' _feedwright_recent=("$2" "${_feedwright_recent[@]:0:2}")
  : >| "${_feedwright_state}/touched"
  _feedwright_note step 0 "$2"
}

# A tool that reads symbols or needed libraries finds none. The argument says how many of the last commands count.
_feedwright_may_carry_on() {
  local readers='(^|[^[:alnum:]_])(nm|NM|ldd|objdump|OBJDUMP|readelf|READELF|strings|cuobjdump|abidiff|auditwheel)($|[ }"])'
  [[ -n "${FEEDWRIGHT_REHEARSAL_TESTS-}" || -s "${_feedwright_state}/touched" ]] ||
    grep -qE "${readers}" <<< "${_feedwright_recent[*]:0:$1}"
}

_feedwright_failed() {
  [[ "$-" == *e* ]] || return 0
  if _feedwright_may_carry_on "$3"; then
    _feedwright_note passed-over "$1" "$2"
    echo "feedwright: the rehearsal carries on"
    _feedwright_paused=errexit
    set +e
  else
    _feedwright_note failed "$1" "$2"
  fi
}

exit() {
  { local status="${1-$?}"; } 2> /dev/null
  if [[ "${status}" != 0 && "${BASH_SUBSHELL}" == 0 ]]; then
    if _feedwright_may_carry_on 3; then
      _feedwright_note passed-over "${status}" exit
      echo "feedwright: the rehearsal carries on"
      : "${_feedwright_paused:=exit}"
      return 0
    fi
    _feedwright_note failed "${status}" exit
  fi 2> /dev/null
  builtin exit "${status}"
}

set -o errtrace -o functrace
trap '{ [[ -z "${_feedwright_paused}" ]] || builtin exit 0; } 2> /dev/null' EXIT
trap '{ _feedwright_failed "$?" "${BASH_COMMAND}" "${#PIPESTATUS[@]}"; } 2> /dev/null' ERR
# The last argument keeps `$_` as it was.
trap '{ _feedwright_step "$?" "${BASH_COMMAND}" "$_"; } 2> /dev/null' DEBUG
