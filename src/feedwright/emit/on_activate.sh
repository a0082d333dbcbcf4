# on_activate VARIABLE VALUE makes the package set the variable while it is active, unless the user has.
on_activate() {
  local etc="${PREFIX}/etc/conda" quote="'\\''"
  mkdir -p "${etc}/activate.d" "${etc}/deactivate.d"
  printf '%s\n' "if [ -z \"\${$1+set}\" ]; then" "  export $1='${2//\'/${quote}}'" "  export $1_BACKUP=NOT_SET" "fi" \
    >> "${etc}/activate.d/${PKG_NAME}_activate.sh"
  printf '%s\n' "if [ \"\${$1_BACKUP:-}\" = NOT_SET ]; then" "  unset $1 $1_BACKUP" "fi" \
    >> "${etc}/deactivate.d/${PKG_NAME}_deactivate.sh"
}
