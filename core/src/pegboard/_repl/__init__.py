"""A bare conversation in the terminal. Plugins add the rest through `pegboard_repl`."""
