#compdef weir
# Each case is made from that command's --help.

_weir_commands() {
  local -a listed=(COMMANDS)
  _describe command listed
}

_weir() {
  local command runs
  local -a specs
  if ((CURRENT > 2)); then
    command=$words[2]
    shift words
    ((CURRENT--))
  fi
  case $command in
    # CASES
    *) return 1 ;;
  esac

  local dashes=$words[(i)--]
  if [[ -n $runs ]] && ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
  else
    _arguments : $specs
  fi
}

_weir "$@"
