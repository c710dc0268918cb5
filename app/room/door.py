"""How phones reach a laptop. The app stays on loopback; a second listener serves the phones' routes and no others."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

import psutil
import uvicorn
from starlette.applications import Starlette

from app.live.routes import FILE_ROUTE
from app.room.routes import PHONE_ROUTES
from ccl.errors import UserError
from ccl.hosting.rooms import Room

PORTS = range(8601, 8621)
LOOPBACK = "127.0.0.1"


@dataclass
class Listener:
    server: uvicorn.Server
    thread: threading.Thread


_guard = threading.RLock()
_listeners: list[Listener] = []  # at most one, since a user leads one room


def networks() -> dict[str, str]:
    """This computer's addresses with their names, the likeliest first."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = {
        entry.address: f"{name} ({entry.address})"
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET and not ip_address(entry.address).is_loopback
    }
    # Routers and hotspots mostly hand out 192.168.x.x, and Docker's bridges 172.x.x.x.
    order = sorted(
        found, key=lambda address: (not address.startswith("192.168."), address.startswith(("172.", "169.")))
    )
    return {address: found[address] for address in order} | {LOOPBACK: "Only this computer, to rehearse"}


def is_open() -> bool:
    return bool(_listeners)


def open_for(room: Room, address: str) -> None:
    """On the port that the room had, if that is free, so that the phones find it again."""
    with _guard:
        shut()
        listening = _listen(address, [room.record.door[1], *PORTS] if room.record.door else list(PORTS))
        with room.changing() as record:
            record.door = listening.getsockname()
        config = uvicorn.Config(
            Starlette(routes=[*PHONE_ROUTES, FILE_ROUTE]),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        _listeners.append(Listener(server, threading.Thread(target=server.run, args=[[listening]], daemon=True)))
        _listeners[0].thread.start()


def shut() -> None:
    with _guard:
        for listener in _listeners:
            listener.server.should_exit = True
            listener.thread.join()
        _listeners.clear()


def _listen(address: str, ports: list[int]) -> socket.socket:
    for port in ports:
        with suppress(OSError):
            return socket.create_server((address, port))
    raise UserError(
        f"Phones cannot be let in at {address}: this computer has left that network, "
        f"or ports {PORTS[0]} to {PORTS[-1]} are in use."
    )
