"""The arguments that models give `grep` out of habit, from Claude Code and from grep itself."""

from pegboard import Json, ToolError

MODES = {"content": False, "files_with_matches": True}


def from_other_agents(arguments: Json) -> Json:
    arguments.pop("-n", None)  # Line numbers are always shown.
    arguments.pop("head_limit", None)  # More than was asked for does no harm, and is bounded.
    # Lines on one side only are given on both.
    if around := [arguments.pop(key) for key in ("-A", "-B", "-C") if key in arguments]:
        are_numbers = all(isinstance(count, int) for count in around)
        arguments.setdefault("context", max(around) if are_numbers else around[-1])
    if arguments.pop("-i", False) and isinstance(arguments.get("pattern"), str):
        arguments["pattern"] = f"(?i){arguments['pattern']}"
    if "include" in arguments and "glob" not in arguments:
        arguments["glob"] = arguments.pop("include")
    if (mode := arguments.pop("output_mode", None)) is not None:
        if str(mode) not in MODES:
            raise ToolError("There is no output_mode. Use files_only, or to count, a command.")
        arguments.setdefault("files_only", MODES[mode])
    return arguments
