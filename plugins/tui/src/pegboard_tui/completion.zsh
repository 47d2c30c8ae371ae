#compdef pegboard
# Words come from `pegboard --help`, so they follow whichever plugins are installed.
_pegboard() {
    local command
    (( CURRENT > 2 )) && [[ $words[2] =~ '^[a-z]+$' ]] && command=$words[2]
    case $words[CURRENT-1]:$PREFIX in
        --approval:*) compadd always untrusted on-request never ;;
        --sandbox:*) compadd read-only workspace-write danger-full-access ;;
        *:-*) compadd -- $(pegboard $command --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*') ;;
        $words[1]:*) compadd $(pegboard --help | sed -nE '/^commands:/,/^$/s/^  ([a-z]+).*/\1/p') ;;
        $command:*) compadd $(pegboard $command --help 2>/dev/null | sed -nE 's/^    ([a-z]+)  .*/\1/p; s/^  \{([a-z,]+)\}.*/\1/p' | tr , '\n') || _files ;;
        *) _files ;;
    esac
}
compdef _pegboard pegboard
