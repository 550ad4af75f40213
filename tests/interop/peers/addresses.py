"""Prints the index of the interface named on standard input."""

import socket

print(socket.if_nametoindex(input()))
