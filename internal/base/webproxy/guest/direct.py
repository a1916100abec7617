#!/usr/bin/python3 -I
"""Prints DIRECT if the URL that is its argument is among the proxy's exceptions, and otherwise nothing."""
import ipaddress
import os
import sys
from urllib.parse import urlsplit


def covers(entry, host, port):
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        domain = "." + entry.lstrip(".")
        return entry == "*" or ("." + host).endswith(domain) or (".%s:%d" % (host, port)).endswith(domain)


url = urlsplit(sys.argv[1])
with open(os.path.join(os.path.dirname(__file__), "no_proxy")) as file:
    entries = file.read().strip().split(",")
if any(covers(entry, url.hostname or "", url.port or (443 if url.scheme == "https" else 80)) for entry in entries):
    print("DIRECT")
