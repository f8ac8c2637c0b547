"""A toy provider: tagged messages over Linux's Unix datagram sockets.

It stands for the transport that you want tested, and knows nothing of ofispec.
"""

from __future__ import annotations

import socket
import struct
from dataclasses import dataclass

MAX_LEN = 16384
HEADER = struct.Struct("?Q")  # whether there is a tag, and the tag


@dataclass
class Message:
    source: str
    tag: int | None
    data: bytes


@dataclass(eq=False)
class Receive:
    context: int
    buffer: memoryview
    tag: int | None
    ignore: int

    def fits(self, message: Message) -> bool:
        if self.tag is None or message.tag is None:
            return self.tag is None and message.tag is None
        return (self.tag ^ message.tag) & ~self.ignore == 0


@dataclass
class Completion:
    context: int
    receive: Receive | None = None  # None for a send
    message: Message | None = None  # None for a receive that was canceled


class Endpoint:
    def __init__(self, name: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("\0" + name)  # an abstract name, which dies with the process
        self.socket.setblocking(False)
        self.waiting: list[Message] = []
        self.posted: list[Receive] = []
        self.completions: list[Completion] = []

    def send(self, context: int, to: str, tag: int | None, data: memoryview) -> None:
        """Raises BlockingIOError if the peer's queue is full, ConnectionError if it is gone."""
        self.socket.sendto(HEADER.pack(tag is not None, tag or 0) + data, "\0" + to)
        self.completions.append(Completion(context))

    def recv(self, receive: Receive) -> None:
        self.posted.append(receive)

    def cancel(self, context: int) -> None:
        receive = next((r for r in self.posted if r.context == context), None)
        if receive:
            self.posted.remove(receive)
            self.completions.append(Completion(context, receive))

    def poll(self, count: int) -> list[Completion]:
        self._take_in()
        self.waiting = [message for message in self.waiting if not self._place(message)]
        ready, self.completions = self.completions[:count], self.completions[count:]
        return ready

    def close(self) -> None:
        self.socket.close()

    def _take_in(self) -> None:
        while True:
            try:
                packet, source = self.socket.recvfrom(HEADER.size + MAX_LEN)
            except BlockingIOError:
                return
            tagged, tag = HEADER.unpack_from(packet)
            self.waiting.append(Message(source[1:].decode(), tag if tagged else None, packet[HEADER.size :]))

    def _place(self, message: Message) -> bool:
        receive = next((r for r in self.posted if r.fits(message)), None)
        if receive is None:
            return False
        self.posted.remove(receive)
        kept = message.data[: len(receive.buffer)]
        receive.buffer[: len(kept)] = kept
        self.completions.append(Completion(receive.context, receive, message))
        return True
