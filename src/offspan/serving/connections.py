"""uvicorn's fast HTTP parser, with the two things that only its slow one does."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 2**16


class HttpConnection(HttpToolsProtocol):
    """Limits the size of the headers, and keeps the body of a request that offers HTTP/2."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._settings = settings
        self._is_new = True
        self._header_bytes = 0

    def data_received(self, data: bytes) -> None:
        is_new, self._is_new = self._is_new, False
        # Java's HttpClient makes this offer by default, and httptools then drops the body.
        if is_new and b"\r\nupgrade: h2c" in data.partition(b"\r\n\r\n")[0].lower():
            self._hand_over().data_received(data)
            return
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers may have {MAX_HEADER_BYTES:,} bytes.")

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()

    def _hand_over(self) -> asyncio.Protocol:
        self.connections.discard(self)
        slow = H11Protocol(**self._settings)
        slow.connection_made(self.transport)
        self.transport.set_protocol(slow)
        return slow
