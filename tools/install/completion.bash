# Completion for evlab and evlab-oracle. Commands and options are read from their --help.

_evlab() {
    local program=$1 word=$2 words=
    case ${COMP_CWORD}:${COMP_WORDS[1]}:$3:$word in
    1:*) words="--help --version $("$program" --help | sed -nE 's/^ {2,4}([a-z]+)  .*/\1/p')" ;;
    *:--clock:*) words="virtual real" ;;
    *:--ties:*) words="shuffle ordered" ;;
    *:-*) words="--help $("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
        sed -nE 's/^  (-[a-z][^,]*, )?(--[a-z-]+).*/\2/p')" ;;
    2:init:*) words=$("$program" init --list | cut -d ' ' -f 1) ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _evlab evlab evlab-oracle
