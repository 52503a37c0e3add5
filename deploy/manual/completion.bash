# Completion of weir for bash. Each case is made from that command's --help.

_weir() {
  local cur prev words cword split
  _init_completion -s || return

  local command='' flags operands runs at
  local -A values
  ((cword == 1)) || command=${words[1]}
  case $command in
    # CASES
    *) return ;;
  esac

  for ((at = 2; at < COMP_CWORD; at++)); do
    if [[ $runs && ${COMP_WORDS[at]} == -- ]]; then
      _command_offset $((at + 1))
      return
    fi
  done

  local offer=$operands
  if [[ $prev && ${values[$prev]+set} ]]; then
    offer=${values[$prev]}
  elif [[ $cur == -* || ! $operands ]]; then
    offer="$flags ${runs:+--}"
  fi
  case $offer in
    @files) _filedir ;;
    @pids) _pids ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$cur") ;;
  esac
}

complete -F _weir weir
