"""A visitor's browser, without the drawing: it speaks Streamlit's websocket protocol."""

import asyncio
import secrets
import time
from urllib.parse import urlencode

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect

HEARTBEAT_ABOVE = 10  # seconds; a fragment that is slower than this draws nothing


class Tab:
    socket: ClientConnection

    def __init__(self) -> None:
        self.page = self.page_hash = self.query = ""
        self.buttons: dict[str, str] = {}  # their ids, by key
        self.timers: dict[str, tuple[float, float]] = {}  # by fragment: its interval, and when it is next due
        self.announced = self.timers.copy()
        self.delays: list[float] = []

    async def connect(self, port: int) -> None:
        cookie = {"Cookie": f"ccl_visitor={secrets.token_hex(16)}"}
        self.socket = await connect(
            f"ws://127.0.0.1:{port}/_stcore/stream", additional_headers=cookie, max_size=None, proxy=None
        )

    async def open(self, page: str, **query: object) -> None:
        self.page, self.page_hash, self.query = page, "", urlencode(query)
        await self._run()

    async def press(self, key: str) -> None:
        await self._run(button=self.buttons[key])

    async def watch(self) -> None:
        """Poll as the page asks, until nothing on it is live. An update's delay counts from when it was due."""
        while any(interval < HEARTBEAT_ABOVE for interval, _ in self.timers.values()):
            fragment, (interval, due) = min(self.timers.items(), key=lambda timer: timer[1][1])
            await asyncio.sleep(due - time.monotonic())
            self.timers[fragment] = interval, due + interval
            await self._run(fragment)
            if interval < HEARTBEAT_ABOVE:
                self.delays.append(time.monotonic() - due)

    async def _run(self, fragment: str = "", button: str = "") -> None:
        request = BackMsg()
        state = request.rerun_script
        state.page_name, state.page_script_hash, state.query_string = self.page, self.page_hash, self.query
        state.fragment_id, state.is_auto_rerun = fragment, bool(fragment)
        if button:
            state.widget_states.widgets.add(id=button, trigger_value=True)
        await self.socket.send(request.SerializeToString())
        while not self._take(ForwardMsg.FromString(await self.socket.recv(decode=False))):
            pass

    def _take(self, message: ForwardMsg) -> bool:
        """Whether the page is now drawn."""
        element = message.delta.new_element
        if element.HasField("exception") or 'role="alert"' in element.html.body:
            raise RuntimeError(f"The page shows an error: {element}")
        if element.HasField("button"):
            self.buttons[element.button.id.rpartition("-")[2]] = element.button.id
        if message.HasField("new_session"):
            self.announced = {}
        if message.HasField("navigation"):
            self.page_hash = message.navigation.page_script_hash
        if message.HasField("auto_rerun"):
            interval = message.auto_rerun.interval
            self.announced[message.auto_rerun.fragment_id] = interval, time.monotonic() + interval
        if message.HasField("page_info_changed"):
            self.query = message.page_info_changed.query_string
        if not message.HasField("script_finished"):
            return False
        if message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:  # the whole page, not a fragment
            self.timers = self.announced
        return message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
