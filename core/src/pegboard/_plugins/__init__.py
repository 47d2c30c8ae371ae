"""Hook specifications, plugin loading and layered config."""
