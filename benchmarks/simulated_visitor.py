"""A visitor's browser, without the painting: it speaks Streamlit's websocket protocol, and fetches live pictures."""

import asyncio
import json
import re
import secrets
import time
import zlib
from typing import Any
from urllib.parse import urlencode

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect


async def follow(port: int, path: str, seconds: float, enough: asyncio.Event, seat: str = "") -> list[float]:
    """Fetch a picture until it is over, and give each update's delay, counted from when it was due."""
    # HTTP by hand, because a client library would take more of the two cores than the server does.
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    version, over, delays = "", False, []
    while not (over or enough.is_set()):
        due = time.monotonic() + seconds
        await asyncio.sleep(seconds)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nCCL-Seat: {seat}\r\n".encode())
        writer.write(f"Accept-Encoding: gzip\r\nIf-None-Match: {version}\r\n\r\n".encode())
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        if head.split()[1] == "200":
            version = re.findall(r"etag: (\S+)", head)[0]
            body = await reader.readexactly(int(re.findall(r"content-length: (\d+)", head)[0]))
            over = zlib.decompressobj(wbits=31).decompress(body, 12) == b'{"over":true'
        elif head.split()[1] != "304":
            raise RuntimeError(f"A picture could not be fetched: {head}")
        delays.append(time.monotonic() - due)
    writer.close()
    return delays


class Tab:
    socket: ClientConnection

    def __init__(self, port: int) -> None:
        self.port = port
        self.page = self.page_hash = self.query = ""
        self.buttons: dict[str, str] = {}  # their ids, by key
        self.live: dict[str, Any] | None = None  # the data of the page's live sheet
        self.delays: list[float] = []  # of pictures
        self.page_delays: list[float] = []

    async def connect(self) -> None:
        cookie = {"Cookie": f"ccl_visitor={secrets.token_hex(16)}"}
        self.socket = await connect(
            f"ws://127.0.0.1:{self.port}/_stcore/stream", additional_headers=cookie, max_size=None, proxy=None
        )

    async def open(self, page: str, **query: object) -> None:
        self.page, self.page_hash, self.query = page, "", urlencode(query)
        await self._run(navigated=True)

    async def press(self, key: str) -> None:
        await self._run(button=self.buttons[key])

    async def watch(self, enough: asyncio.Event) -> None:
        """Follow the sheet as assets/web/screen.js does."""
        while self.live and not enough.is_set():
            self.delays += await follow(self.port, f"/live/feeds/{self.live['feed']}/0", self.live["seconds"], enough)
            if not enough.is_set():
                await self._run()

    async def _run(self, button: str = "", navigated: bool = False) -> None:
        request = BackMsg()
        state = request.rerun_script
        state.page_name, state.page_script_hash, state.query_string = self.page, self.page_hash, self.query
        state.is_history_navigation = navigated
        if button:
            state.widget_states.widgets.add(id=button, trigger_value=True)
        asked = time.monotonic()
        await self.socket.send(request.SerializeToString())
        while not self._take(ForwardMsg.FromString(await self.socket.recv(decode=False))):
            pass
        if button or navigated:
            self.page_delays.append(time.monotonic() - asked)

    def _take(self, message: ForwardMsg) -> bool:
        """Whether the page is now drawn."""
        element = message.delta.new_element
        if element.HasField("exception") or 'role="alert"' in element.html.body:
            raise RuntimeError(f"The page shows an error: {element}")
        if element.HasField("button"):
            self.buttons[element.button.id.rpartition("-")[2]] = element.button.id
        if element.HasField("bidi_component") and "seconds" in (data := json.loads(element.bidi_component.json)):
            self.live = data
        if message.HasField("new_session"):
            self.live, self.buttons = None, {}
        if message.HasField("navigation"):
            self.page_hash = message.navigation.page_script_hash
        if message.HasField("page_info_changed"):
            self.query = message.page_info_changed.query_string
        return message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
