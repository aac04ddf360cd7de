"""As much of a WebSocket client (RFC 6455) as client.py needs: text messages, pings and closing."""

import asyncio
import base64
import hashlib
import os
import struct
from urllib.parse import urlsplit

CONTINUATION, TEXT, CLOSE, PING, PONG = 0x0, 0x1, 0x8, 0x9, 0xA
ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Closed(Exception):
    """The socket has closed. The code is 1006 if it broke without a close frame."""

    def __init__(self, code, reason=""):
        super().__init__(f"closed with {code} {reason}".strip())
        self.code = code


class WebSocket:
    def __init__(self, reader, writer):
        self._reader = reader
        self._writer = writer
        # Python 3.9 cannot have two tasks in drain() at once.
        self._writing = asyncio.Lock()

    @classmethod
    async def connect(cls, url, subprotocol):
        parts = urlsplit(url)
        if parts.scheme not in ("ws", "wss") or not parts.hostname:
            raise ValueError(f"expected a ws:// or wss:// URL, not {url!r}")
        secure = parts.scheme == "wss"
        port = parts.port or (443 if secure else 80)
        reader, writer = await asyncio.open_connection(parts.hostname, port, ssl=secure or None)
        key = base64.b64encode(os.urandom(16)).decode()
        request = [
            f"GET {parts.path or '/'}{'?' + parts.query if parts.query else ''} HTTP/1.1",
            f"Host: {parts.netloc}",
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            f"Sec-WebSocket-Key: {key}",
            f"Sec-WebSocket-Protocol: {subprotocol}",
        ]
        writer.write("\r\n".join([*request, "", ""]).encode())
        try:
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
        except asyncio.IncompleteReadError:
            status, lines = "no answer", []
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        accept = base64.b64encode(hashlib.sha1((key + ACCEPT_SUFFIX).encode()).digest()).decode()
        if status.split()[1:2] != ["101"] or headers.get("sec-websocket-accept") != accept:
            writer.close()
            raise ConnectionError(f"the server refused the WebSocket: {status}")
        return cls(reader, writer)

    async def send(self, text):
        await self._write(TEXT, text.encode())

    async def receive(self):
        """Returns the next message, and answers any pings before it. Raises Closed at the end."""
        pieces = []
        while True:
            last, opcode, payload = await self._read()
            if opcode == PING:
                await self._write(PONG, payload)
            elif opcode == CLOSE:
                await self._write(CLOSE, payload[:2])
                self._writer.close()
                raise Closed(int.from_bytes(payload[:2], "big") or 1005, payload[2:].decode())
            elif opcode in (TEXT, CONTINUATION):
                pieces.append(payload)
                if last:
                    return b"".join(pieces).decode()

    async def _read(self):
        try:
            first, second = await self._reader.readexactly(2)
            length = second & 0x7F
            if length >= 126:
                length = int.from_bytes(await self._reader.readexactly(2 if length == 126 else 8), "big")
            return bool(first & 0x80), first & 0x0F, await self._reader.readexactly(length)
        except (asyncio.IncompleteReadError, OSError) as error:
            raise Closed(1006) from error

    async def _write(self, opcode, payload):
        length = len(payload)
        if length < 126:
            head = struct.pack("!BB", 0x80 | opcode, 0x80 | length)
        elif length < 65536:
            head = struct.pack("!BBH", 0x80 | opcode, 0x80 | 126, length)
        else:
            head = struct.pack("!BBQ", 0x80 | opcode, 0x80 | 127, length)
        mask = os.urandom(4)
        # One XOR of two big integers is far quicker than a loop over the bytes.
        masked = int.from_bytes(payload, "big") ^ int.from_bytes((mask * (length // 4 + 1))[:length], "big")
        async with self._writing:
            try:
                self._writer.write(head + mask + masked.to_bytes(length, "big"))
                await self._writer.drain()
            except OSError:
                pass  # receive() reports the broken socket, once.
