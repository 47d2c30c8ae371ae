"""The command line: reads the arguments, then starts the REPL or a subcommand."""
