# Words come from `pegboard --help`, so they follow whichever plugins are installed.
_pegboard() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command= words
    [[ $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} =~ ^[a-z]+$ ]] && command=${COMP_WORDS[1]}
    case $previous:$word in
        --approval:*) words='always untrusted on-request never' ;;
        --sandbox:*) words='read-only workspace-write danger-full-access' ;;
        *:-*) words=$(pegboard $command --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u) ;;
        "${COMP_WORDS[0]}":*) words=$(pegboard --help | sed -nE '/^commands:/,/^$/s/^  ([a-z]+).*/\1/p') ;;
        "$command":*) words=$(pegboard $command --help 2>/dev/null | sed -nE 's/^    ([a-z]+)  .*/\1/p; s/^  \{([a-z,]+)\}.*/\1/p' | tr , '\n') ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "$word" | sort -u))
}
complete -o default -F _pegboard pegboard
