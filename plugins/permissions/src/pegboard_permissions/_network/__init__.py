"""Which hosts and ports commands may reach, and the proxy that takes them there."""
