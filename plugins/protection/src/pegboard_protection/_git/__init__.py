"""Git in the sandbox: how commands see a repository, and how an approved one writes it."""
