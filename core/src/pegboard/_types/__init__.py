"""The words that every other part speaks. Data and interfaces only: no I/O."""
