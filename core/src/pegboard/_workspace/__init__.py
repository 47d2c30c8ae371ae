"""The one file layer and the one process supervisor."""
