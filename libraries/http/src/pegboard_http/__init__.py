"""An httpx client with the user's proxy and certificate authorities.

This imports httpx, so import it only when a request is due.
"""

from pegboard_http._client import http_client, proxy_for

__all__ = ["http_client", "proxy_for"]
