import os

print(os.environ.get("PORT", "80"))
