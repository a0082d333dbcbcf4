#!/bin/bash -p
# ccache runs its preprocessor through this, and hashes what it prints. If it fails, the file is compiled and not kept.
passes="$(mktemp -d)" || exit
trap 'rm -rf "${passes}"' EXIT
if [[ "${1##*/}" == *nvcc* ]]; then
  # `nvcc -E` shows the code of one architecture, so an edit for the host or for another would go unseen.
  # `nvcc -M` preprocesses for all of them.
  words=()
  for word; do [[ "${word}" == -E ]] && words+=(-M) || words+=("${word}"); done
  "${words[@]}" --keep --keep-dir "${passes}" -o /dev/null || exit
else
  "$@" > "${passes}/only.ii" || exit
fi
export LC_ALL=C
# Only the assembler reads a file that inline assembly includes.
! grep -qE '\.(include|incbin)([[:space:]]|\\t)*\\?"' "${passes}"/*.ii || exit
if [[ -n "${FEEDWRIGHT_CLAIMANT-}" ]]; then
  # If another job or lane is compiling the same text, its object will be in the cache when ccache goes on to look.
  claim="${FEEDWRIGHT_CLAIMS}/$(grep -hv '^#' "${passes}"/*.ii | cksum)"
  set -o noclobber
  if ! { echo "${FEEDWRIGHT_CLAIMANT}" > "${claim}"; } 2> /dev/null; then
    read -r owner < "${claim}" || { sleep 0.05 && read -r owner < "${claim}"; }
    while [[ "${owner}" != "${FEEDWRIGHT_CLAIMANT}" && ! -e "${FEEDWRIGHT_CLAIMS}/${owner}" ]]; do
      kill -0 "${owner%.*}" 2> /dev/null && sleep 0.05 || break
    done
  fi
fi
cat "${passes}"/*.ii
