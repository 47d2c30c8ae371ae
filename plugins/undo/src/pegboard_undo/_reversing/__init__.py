"""Taking changes back: their net effect, a plan for all of it, and carrying that out."""
