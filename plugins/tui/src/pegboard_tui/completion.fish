# Words come from `pegboard --help`, so they follow whichever plugins are installed.
function __pegboard_words
    set -l words (commandline -opc)
    set -l command (string match -r '^[a-z]+$' -- "$words[2]")
    if string match -q -- '-*' (commandline -ct)
        pegboard $command --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*'
    else if test (count $words) = 1
        pegboard --help | sed -nE '/^commands:/,/^$/s/^  ([a-z]+) +(.*)/\1\t\2/p'
    else if test (count $words) = 2
        pegboard $command --help 2>/dev/null | sed -nE 's/^    ([a-z]+)  .*/\1/p; s/^  \{([a-z,]+)\}.*/\1/p' | tr , '\n'
    end
end
complete -c pegboard -a '(__pegboard_words)'
complete -c pegboard -l approval -x -a 'always untrusted on-request never'
complete -c pegboard -l sandbox -x -a 'read-only workspace-write danger-full-access'
