"""A worker for the provider in transport.py, as docs/worker-protocol.md describes one.

    ofispec conform --worker 'python3 examples/worker-python/worker.py'
"""

from __future__ import annotations

import json
import os
import signal
import sys
from typing import Any

import transport

Json = dict[str, Any]

GUARD = b"\xff" * 64
EMPTY, RETURNED = b"\xfe", b"\xfd"  # no payload has a byte above 250


def payload(msg: int, length: int) -> bytes:
    period = bytes(msg * (i + 1) % 251 for i in range(251))
    return (period * (length // 251 + 1))[:length]


class Buffer:
    """The memory of one post, between two guards."""

    def __init__(self, context: int, content: bytes, is_source: bool) -> None:
        self.context = context
        self.memory = bytearray(GUARD + content + GUARD)
        self.data = memoryview(self.memory)[len(GUARD) : -len(GUARD)]
        self.expected = content if is_source else None  # None while the provider may write
        self.damaged = False

    def hand_back(self) -> None:
        self.check()
        self.data[:] = self.expected = RETURNED * len(self.data)

    def check(self) -> bool:
        guarded = self.memory.startswith(GUARD) and self.memory.endswith(GUARD)
        self.damaged |= not guarded or self.expected not in (None, bytes(self.data))
        return not self.damaged


class Session:
    """One endpoint, from open to reset. Each public method answers the request of its name."""

    def __init__(self, name: str) -> None:
        self.endpoint = transport.Endpoint(name)
        self.buffers: list[Buffer] = []
        self.lent: dict[int, Buffer] = {}

    def send(self, request: Json) -> Json:
        buffer = self._lend(request["ctx"], payload(request["msg"], request.get("len", 0)), is_source=True)
        try:
            self.endpoint.send(buffer.context, request["to"], request.get("tag"), buffer.data)
        except (BlockingIOError, ConnectionError) as error:
            self._hand_back(buffer.context)
            return {"result": "again" if isinstance(error, BlockingIOError) else "peer_gone"}
        return {}

    def recv(self, request: Json) -> Json:
        buffer = self._lend(request["ctx"], EMPTY * request.get("len", 0), is_source=False)
        self.endpoint.recv(transport.Receive(buffer.context, buffer.data, request.get("tag"), request.get("ignore", 0)))
        return {}

    def cancel(self, request: Json) -> Json:
        self.endpoint.cancel(request["ctx"])
        return {}

    def read(self, request: Json) -> Json:
        entries = []
        for completion in self.endpoint.poll(request["max"]):
            entries.append(describe(completion))
            self._hand_back(completion.context)
        return {"entries": entries}

    def events(self, request: Json) -> Json:
        return {}

    def close(self, request: Json) -> Json:
        self.endpoint.close()
        for context in list(self.lent):
            self._hand_back(context)
        return {}

    def audit(self, request: Json) -> Json:
        stray = [buffer.context for buffer in self.buffers if not buffer.check()]
        self.buffers = [buffer for buffer in self.buffers if not buffer.damaged]
        return {"stray": stray}

    def _lend(self, context: int, content: bytes, is_source: bool) -> Buffer:
        buffer = self.lent[context] = Buffer(context, content, is_source)
        self.buffers.append(buffer)
        return buffer

    def _hand_back(self, context: int) -> None:
        if context in self.lent:  # a provider may complete a post twice
            self.lent.pop(context).hand_back()


def describe(completion: transport.Completion) -> Json:
    receive, message = completion.receive, completion.message
    entry: Json = {"kind": "recv" if receive else "send", "ctx": completion.context}
    if receive is None:
        return entry
    if message is None:
        return entry | {"err": "canceled"}
    found = bytes(receive.buffer[: len(message.data)])
    entry |= {"len": len(found), "src": message.source}
    if message.tag is not None:
        entry["tag"] = message.tag
    if len(found) < len(message.data):
        entry |= {"err": "truncated", "olen": len(message.data) - len(found)}
    if found:
        is_payload = 1 <= found[0] <= 250 and found == payload(found[0], len(found))
        entry |= {"msg": found[0]} if is_payload else {"corrupt": True}
    return entry


def main() -> None:
    hello = {
        "ofispec_worker": 1,
        "name": "Python datagram example",
        "profile": "libfabric",
        "features": ["rdm", "tagged", "cancel", "level_transmit"],
        "max_len": transport.MAX_LEN,
        "pid": os.getpid(),
    }
    print(json.dumps(hello), flush=True)
    session: Session | None = None
    for line in sys.stdin:
        request: Json = json.loads(line)
        reply: Json = {}
        if request["op"] == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        elif request["op"] == "open":
            session, reply = Session(request["ep"]), {"max_len": transport.MAX_LEN}
        elif request["op"] == "reset":
            if session:
                session.close(request)
            session = None
        else:
            reply = getattr(session, request["op"])(request)
        print(json.dumps({"id": request["id"]} | reply), flush=True)


if __name__ == "__main__":
    main()
