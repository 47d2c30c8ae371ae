"""The session, its turn loop and its call path."""
