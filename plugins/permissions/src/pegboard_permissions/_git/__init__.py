"""Git in the sandbox: what its commands do, and the view of a repository that they get."""
