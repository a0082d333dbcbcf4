#!/bin/bash
# `launch.sh COMPILER ARGUMENTS...` compiles through ccache, or past it where its answer could be wrong.
here="${0%/*}" compiler="$1"

uncached() {
  printf '# %s\n%s\n' "${compiler}" "$1" >> "${CCACHE_STATSLOG}"
  shift
  exec "$@"
}

# A wrapper, such as mpicc, adds flags that ccache cannot see.
[[ "${compiler}" == */* ]] || compiler="$(type -P "${compiler}")"
read -r -n 2 start < "${compiler}"
drivers='(^|-)(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|nvcc)(-[0-9.]+)?$'
if [[ "${start}" == '#!' || ! "${compiler##*/}" =~ ${drivers} || "${compiler}" == "${SRC_DIR:-/no/folder}"/* ]]; then
  uncached unsupported_compiler_wrapper "$@"
fi

plain=() map=
for word; do
  case "${word}" in
    -Wa,[!-]* | -Wa,*,@*) uncached unsupported_assembler_input "$@" ;;
    # From 3.28, CMake gives each C++20 file options for modules, which ccache refuses. The map shows if it has any.
    -fmodules-ts) plain+=(--ccache-skip) ;;
    -fdeps-format=*) continue ;;
    -fmodule-mapper=*.modmap) map="$(< "${word#*=}")" ;;
  esac
  plain+=("${word}")
done
# shellcheck disable=SC2016
[[ "${map}" != '$root .' ]] || set -- "${plain[@]}"

# Drivers read these from the environment, and ccache does not know that. They go in as a digest, since ccache cannot
# read back an entry whose namespace has over 255 bytes.
unseen="${CCC_OVERRIDE_OPTIONS-}${GCC_EXEC_PREFIX-}${COMPILER_PATH-}"
[[ "${compiler}" != *nvcc* ]] || unseen+="${NVCC_PREPEND_FLAGS-} ${NVCC_APPEND_FLAGS-} ${NVCC_CCBIN-}"
if [[ -n "${unseen}" ]]; then
  CCACHE_NAMESPACE+=" $("${here}/ccache" --hash-file - <<< "${unseen//"${CCACHE_BASEDIR}"/}")" || exit
fi
CCACHE_PREFIX_CPP="${here}/preprocess.sh" exec "${here}/ccache" "$@"
