"""Telling this machine's own addresses from the rest."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """No name is looked up: what it resolves to is in the hands of whoever owns it."""
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
