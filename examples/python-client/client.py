"""A toolferry client in Python 3.9 or later, with the standard library only.

    TOOLFERRY_TOKEN=... python3 client.py ws://127.0.0.1:8787 CONVERSATION

It follows docs/reference/protocol.md, and lends two tools. It does not resume, so it exits when its socket closes.
"""

import asyncio
import base64
import json
import os
import re
import signal
import struct
import sys
import zlib

from websocket import Closed, WebSocket

# The tools. Each takes its arguments and a way to send partial output, and returns the fields of its reply.


class ToolError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def whole_number(args, name, most):
    value = args.get(name)
    if type(value) is not int or not 1 <= value <= most:
        raise ToolError("invalid_arguments", f"{name} must be a whole number from 1 to {most}.")
    return value


async def count(args, partial):
    to, pause_ms = whole_number(args, "to", 100), whole_number(args, "pauseMs", 60_000)
    for number in range(1, to + 1):
        await partial(f"{number}\n")
        await asyncio.sleep(pause_ms / 1000)
    return {"output": {"counted": to}}


async def swatch(args, _partial):
    size = whole_number(args, "size", 2048)
    red, green, blue = bytes.fromhex(args["color"])  # A bad colour raises, which is reported as tool_error.
    rows = (b"\0" + bytes([red, green, blue]) * size) * size
    header = struct.pack("!IIBBBBB", size, size, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n"
    for part in (b"IHDR" + header, b"IDAT" + await asyncio.to_thread(zlib.compress, rows), b"IEND"):
        png += struct.pack("!I", len(part) - 4) + part + struct.pack("!I", zlib.crc32(part))
    caption = f"{size} by {size} pixels of #{args['color']}:"
    return {"content": [{"type": "text", "text": caption}, {"type": "image", "mimeType": "image/png", "data": png}]}


def declare(run, description, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": run.__name__, "description": description, "inputSchema": schema, "effect": "read"}


HANDLERS = {"count": count, "swatch": swatch}
TOOLS = [
    declare(count, "Count aloud from 1, pausing after each number.", to={"type": "integer"}, pauseMs={"type": "integer"}),
    declare(swatch, "Draw a square of one colour, such as ff8800.", color={"type": "string"}, size={"type": "integer"}),
]

# The JSON codec.


def bytes_key(value):
    """The key of an object whose only key is one or more `$` and then `bytes`."""
    key = next(iter(value)) if len(value) == 1 else None
    return key if isinstance(key, str) and re.fullmatch(r"\$+bytes", key) else None


def escape(value):
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, (list, tuple)):
        return [escape(item) for item in value]
    if isinstance(value, dict):
        prefix = "$" if bytes_key(value) else ""
        return {f"{prefix}{key}": escape(item) for key, item in value.items()}
    return value


def unescape(value):
    key = bytes_key(value)
    if key == "$bytes":
        return base64.b64decode(value[key])
    return {key[1:]: value[key]} if key else value


def encode(frame):
    # The text is ASCII, so its length is its size in bytes, and a lone surrogate survives. NaN is not JSON.
    return json.dumps(escape(frame), allow_nan=False, separators=(",", ":"))


def decode(text):
    message = json.loads(text, object_hook=unescape)
    return message if isinstance(message, list) else [message]


# The protocol.


class Client:
    def __init__(self, socket):
        self.socket = socket
        self.running = {}  # By ticket, since call ids repeat.
        self.max_message_bytes = 4 * 1024 * 1024
        self.chunking = asyncio.Lock()

    async def send(self, **frame):
        await self.socket.send(encode(frame))

    async def serve(self, conversation_id, token):
        await self.send(type="Hello", token=token, features=["tickets"])
        await self.send(type="Listen", conversationId=conversation_id, requestId=1, tools=TOOLS)
        while True:
            for frame in decode(await self.socket.receive()):
                self.handle(frame)

    def handle(self, frame):
        """Never waits, so that pings and cancellations are read while calls run. Other frame types are ignored."""
        kind = frame["type"]
        if kind == "Welcome":
            self.max_message_bytes = (frame.get("limits") or {}).get("maxMessageBytes") or self.max_message_bytes
        elif kind == "Listening":
            for tool in frame.get("refused") or []:
                log(f"{tool['name']} was refused: {tool['reason']}")
            log("listening")
        elif kind == "ToolCallForward":
            task = self.running[frame["ticket"]] = asyncio.create_task(self.answer(frame))
            task.add_done_callback(lambda _: self.running.pop(frame["ticket"]))
        elif kind == "ToolCallCancel" and frame["ticket"] in self.running:
            self.running[frame["ticket"]].cancel()
        elif kind == "ListenerClosed" or (kind == "Error" and frame.get("requestId") == 1):
            raise ConnectionError(f"{frame['code']}: {frame['message']}")
        elif kind == "Error":
            log(f"{frame['code']}: {frame['message']}")

    async def answer(self, forward):
        call = {key: forward[key] for key in ("conversationId", "callId", "ticket")}

        async def partial(text):
            address = {"conversationId": call["conversationId"], "ticket": call["ticket"]}
            await self.send(type="ToolProgress", **address, update=text, partial=True)

        try:
            if forward["name"] not in HANDLERS:
                raise ToolError("unknown_tool", f"There is no tool named {forward['name']}.")
            result = await HANDLERS[forward["name"]](forward.get("args") or {}, partial)
            text = encode({"type": "ReplyToTool", **call, **result})
        except asyncio.CancelledError:
            log(f"stopped {forward['name']}")
            raise  # The server has finished with the ticket, and wants no reply.
        except Exception as error:
            code = error.code if isinstance(error, ToolError) else "tool_error"
            text = encode({"type": "ReplyToTool", **call, "error": {"code": code, "message": str(error)}})
        await self.reply(text, call)

    async def reply(self, text, call):
        if len(text) <= self.max_message_bytes:
            return await self.socket.send(text)
        data = text.encode()
        step = self.max_message_bytes // 2  # Leaves room for base64 and for the frame's other fields.
        async with self.chunking:  # Chunks come for one message at a time.
            for offset in range(0, len(data), step):
                first = {"reply": call} if offset == 0 else {}
                await self.send(type="Chunk", offset=offset, total=len(data), data=data[offset : offset + step], **first)


def log(line):
    print(line, file=sys.stderr, flush=True)


async def main(url, conversation_id):
    client = Client(await WebSocket.connect(url, "toolferry.v1.json"))
    if os.name == "posix":
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, lambda: asyncio.create_task(client.send(type="Goodbye")))
    try:
        await client.serve(conversation_id, os.environ.get("TOOLFERRY_TOKEN") or None)
    except Closed as closed:
        if closed.code != 1000:
            raise


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: TOOLFERRY_TOKEN=... python3 client.py URL CONVERSATION")
    try:
        asyncio.run(main(*sys.argv[1:]))
    except (Closed, OSError, ValueError) as error:
        sys.exit(str(error))
