from support.stepping import both_backends, start  # noqa: F401
