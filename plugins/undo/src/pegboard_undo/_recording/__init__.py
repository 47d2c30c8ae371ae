"""Learning what the agent changes: exactly, from the kernel, or else by comparing."""
