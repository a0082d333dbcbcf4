# A compiler's launcher sources this during a rehearsal. It writes a stand-in, or returns for the real compiler to run.
# The usual path starts no other process.
# shellcheck shell=bash disable=SC1090,SC2059
state="${FEEDWRIGHT_REHEARSAL}" script="${FEEDWRIGHT_REHEARSAL_SCRIPT}" helper="${FEEDWRIGHT_REHEARSAL_HELPER}"
compiles='' sources=() output='' depfile='' target='' lists='' pending='' real='' command="${0##*/}" machine=''
for word; do
  case "${pending}" in
    '') ;;
    -o | --output-file) output="${word}" ;;
    -MF) depfile="${word}" ;;
    -MT | -MQ) target="${word}" ;;
    -x) [[ "${word}" != *-header && "${word}" != *-module ]] || real=yes; command+=" -x ${word}" ;;
    -target) machine+="${word}" ;;
    *) command+=" ${pending} ${word}" ;;
  esac
  if [[ -n "${pending}" ]]; then
    pending=''
    continue
  fi
  case "${word}" in
    -[DIOfg]*)
      case "${word}" in
        -fsyntax-only | -fatbin) return ;;
        -fmodule-mapper=*.modmap) [[ "$(< "${word#*=}")" == "\$root ." ]] || real=yes ;;
        -f*-prefix-map=*) ;;
        -gsplit-dwarf | -ftest-coverage | -fmodule-output*) real=yes ;;  # the build expects a second file
        *) command+=" ${word}" ;;
      esac ;;
    -c | -dc | --compile | --device-c) compiles=yes ;;
    -o | --output-file | -MF | -MT | -MQ | -x | -target | -include | -isystem | -Xcompiler | -Xclang) pending="${word}" ;;
    -E | -M | -MM | -S | -\#\#\# | --version | -dump* | -print-* | --print-*) return ;;
    -ptx | --ptx | -cubin | --cubin | --fatbin | -optix-ir | --optix-ir | -dryrun | --dryrun | -emit-llvm) return ;;
    -MD | -MMD) lists=yes ;;
    -MF*) depfile="${word#-MF}" ;;
    -Wp,-MD,* | -Wp,-MMD,*) lists=yes depfile="${word#*,*,}" ;;
    -o*.o | -o*.obj) output="${word#-o}" ;;
    -m32 | -m64 | --target=*) machine+="${word}" ;;
    -odir* | --output-directory* | -) real=yes ;;
    -*) command+=" ${word}" ;;
    *.c | *.cc | *.cpp | *.cxx | *.c++ | *.C | *.cu | *.s | *.S) sources+=("${word}") ;;
    @*.modmap) [[ ! -s "${word#@}" ]] || real=yes ;;
    *) command+=" ${word}" ;;
  esac
done

if [[ -z "${compiles}" ]]; then
  [[ ! -d "${state}/templates" || $# -lt 2 ]] || exec "${helper}" link "$0" "$@"
  return
fi

source="${sources[0]-}" name="${sources[0]##*/}"
: "${output:=${name%.*}.o}"
[[ ${#sources[@]} -eq 1 && -f "${source}" ]] || real=yes

# A probe's answer is whether it compiles, or what its object holds.
case "${PWD}/ ${output} ${name}" in
  */CMakeScratch/* | */CMakeTmp* | */cmTC_* | */meson-private/* | *conftest* | *configtest*) real=yes ;;
  */CMakeFiles/*.dir/*\ *\ *) ;;
  */CMakeFiles/*\ *\ *) real=yes ;;
esac
if [[ -z "${real}${lists}${depfile}" ]]; then  # a hand-written probe is a small file that has only just been made
  [[ ! "${source}" -nt "${script}/began" ]] || read -r -N 4096 _ < "${source}" || real=yes
fi
# A stand-in must not stay where a real build could take it: in a recipe's own cache, or outside the job's folder.
read -r parent < "/proc/${PPID}/comm"
[[ "${parent}" != *ccache && "${parent}" != *configure* ]] || real=yes
here="${PWD}" folder=.
[[ "${output}" != */* ]] || folder="${output%/*}/"
if CDPATH='' cd -P -- "${folder}" 2> /dev/null; then
  [[ "${PWD}/" == "${FEEDWRIGHT_REHEARSAL_LANE}"/* || "${PWD}/" == "${FEEDWRIGHT_REHEARSAL_TMP}"/* ]] || real=yes
  cd -- "${here}" || exit
else
  real=yes
fi
if [[ -n "${real}" ]]; then
  [[ -z "${FEEDWRIGHT_REHEARSAL_CACHE-}" ]] || . "${FEEDWRIGHT_REHEARSAL_CACHE}"
  return
fi

if [[ -n "${lists}" ]]; then
  printf '%s: %s\n' "${target:-${output// /\\ }}" "${source// /\\ }" > "${depfile:-${output%.*}.d}" || exit
fi

# The helper decides how closely to look at a file, but only one with a new command, or a reason of its own, goes there.
command+=" ${name##*.}${machine}" is_new=yes reasons=()
if [[ -e "${script}/enough-commands" ]]; then
  is_new=''
elif [[ -e "${script}/commands/${#command}" ]]; then
  mapfile -t known < "${script}/commands/${#command}"
  for one in "${known[@]}"; do [[ "${one}" != "${command}" ]] || is_new=''; done
fi
if [[ -e "${script}/wanted/_${name%%.*}" ]]; then
  while read -r reason path; do
    [[ -e "${state}/claimed/${reason}" ]] || [[ -n "${path}" && ! "${source}" -ef "${path}" ]] || reasons+=("${reason}")
  done < "${script}/wanted/_${name%%.*}"
fi
if [[ -n "${is_new}${reasons[*]-}" ]]; then
  [[ -z "${is_new}" ]] || printf '%s\n' "${command}" >> "${script}/commands/${#command}"
  # If that finds fault, the real compile has the last word.
  "${helper}" sample "${is_new:+${command}}" "${reasons[*]-}" "${source}" "$0" "$@" || return 0
fi

template="${state}/templates/${0##*/}${machine}.printf"
[[ -e "${template}" ]] || "${helper}" template "${template}" "$0" "$@" || return 0
read -r bytes < "${template}"
printf -v number '%06x%04x%04x%04x' "$$" "${RANDOM}" "${RANDOM}" "${RANDOM}"
printf '%s\0' "${script}" "${PWD}" "${source}" "${output}" "$0" "$@" > "${state}/objects/${number}"
printf "${bytes}" "${number}" > "${output}"
exit
