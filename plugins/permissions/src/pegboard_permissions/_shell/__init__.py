"""Shell command lines: parsing them, what their programs do, and judging them."""
