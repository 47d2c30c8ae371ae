"""The `pegboard` program. It is outside the package so as to run before that is imported."""

import gc


def start() -> int:
    # Start-up is imports, whose objects all live on: collecting among them is wasted time.
    gc.disable()
    from pegboard._cli.main import main

    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    try:
        return main()
    finally:
        gc.freeze()  # Python would go through them all several times more as it exits.
