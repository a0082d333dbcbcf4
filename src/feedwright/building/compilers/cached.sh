# A compiler's launcher sources this. It compiles through ccache, and returns where ccache is of no use or could be wrong.
# shellcheck shell=bash
[[ "${0##*/}" != *fortran* && "${0##*/}" != *flang* ]] || return  # only a rehearsal needs to see their links
here="${BASH_SOURCE[0]%/*}" compiles='' sources=() refusal='' plain=() map=''
for word; do
  case "${word}" in
    -E | -M | -MM | -S | -fsyntax-only | --version) return ;;
    -c | -dc | --compile | --device-c | @*) compiles=yes ;;
    -Wa,[!-]* | -Wa,*,@*) refusal=unsupported_assembler_input ;;
    # From 3.28, CMake gives each C++20 file options for modules, which ccache refuses. The map shows if it has any.
    -fmodules-ts) plain+=(--ccache-skip) ;;
    -fdeps-format=*) continue ;;
    -fmodule-mapper=*.modmap) map="$(< "${word#*=}")" ;;
    -*) ;;
    *.c | *.cc | *.cpp | *.cxx | *.cu) sources+=("${word}") ;;
  esac
  plain+=("${word}")
done
[[ -n "${compiles}${sources[*]-}" ]] || return
[[ -n "${compiles}" ]] || refusal=unsupported_link_in_the_same_command

# A recipe may run a ccache of its own in front of this one, whose settings are not ours.
unset "${!CCACHE_@}"
# shellcheck disable=SC1091
. "${here}/ccache-settings.sh"
if [[ -n "${refusal}" ]]; then
  printf '# %s\n%s\n' "${PWD}/${sources[0]-}" "${refusal}" >> "${CCACHE_STATSLOG}"
  return
fi
# shellcheck disable=SC2016
[[ "${map}" != '$root .' ]] || set -- "${plain[@]}"

# Drivers read these from the environment, and ccache does not know that. They go in as a digest, since ccache cannot
# read back an entry whose namespace has over 255 bytes.
unseen="${CCC_OVERRIDE_OPTIONS-}${GCC_EXEC_PREFIX-}${COMPILER_PATH-}"
[[ "${0##*/}" != *nvcc* ]] || unseen+="${NVCC_PREPEND_FLAGS-} ${NVCC_APPEND_FLAGS-} ${NVCC_CCBIN-}"
# gcc never runs the toolkit's programs, so two CUDA variants can share its objects.
[[ ! "${0##*/}" =~ nvcc|clang ]] || CCACHE_NAMESPACE+="${FEEDWRIGHT_CUDA_COMPILERS-}"
if [[ -n "${unseen}" ]]; then
  CCACHE_NAMESPACE+=" $("${here}/ccache" --hash-file - <<< "${unseen//"${CCACHE_BASEDIR}"/}")" || exit
fi
case "${PWD}" in
  */CMakeScratch/* | */CMakeTmp* | */meson-private/*) CCACHE_STATSLOG=/dev/null ;;  # probes are not counted
esac
export FEEDWRIGHT_REAL_COMPILER=1 CCACHE_PREFIX_CPP="${here}/preprocess.sh"
[[ -z "${FEEDWRIGHT_CCACHE_REMOTE-}" ]] || export CCACHE_REMOTE_STORAGE="${FEEDWRIGHT_CCACHE_REMOTE}"
[[ -d "${FEEDWRIGHT_CLAIMS}" ]] || exec "${here}/ccache" "$0" "$@"

# preprocess.sh may claim the text under this name, and others wait until the name's file says that we are done.
export FEEDWRIGHT_CLAIMANT="$$.${RANDOM}"
"${here}/ccache" "$0" "$@"
status=$?
: > "${FEEDWRIGHT_CLAIMS}/${FEEDWRIGHT_CLAIMANT}"
exit "${status}"
