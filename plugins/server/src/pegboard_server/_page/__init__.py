"""The server's side of the web page: what it shows, and what it can ask for."""
