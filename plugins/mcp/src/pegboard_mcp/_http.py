"""The HTTP client. The SDK needs httpx2's, which reads the proxy and CA variables itself."""

from typing import Any

import httpx2

# To a proxy, localhost is another machine.
DIRECT = dict.fromkeys(["all://localhost", "all://127.0.0.1", "all://[::1]"])


def http_client(**options: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(mounts=DIRECT, **options)
