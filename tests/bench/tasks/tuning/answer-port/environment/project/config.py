import os

HOST = "localhost"
PORT = int(os.environ.get("NOTES_PORT", 8731))
