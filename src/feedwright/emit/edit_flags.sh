# edit_flags VARIABLE drop|replace|extend GLOB [TEXT] edits each word of the variable that matches.
edit_flags() {
  local word before after=()
  read -r -a before <<< "${!1//$'\n'/ }"
  for word in "${before[@]}"; do
    # shellcheck disable=SC2053
    if [[ "${word}" != $3 ]]; then
      after+=("${word}")
    elif [[ "$2" == replace ]]; then
      after+=("$4")
    elif [[ "$2" == extend ]]; then
      after+=("${word}$4")
    fi
  done
  export "$1=${after[*]}"
}
