"""The server: Streamlit for the pages, and a few routes of our own for what moves by itself."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import streamlit as st
from starlette.routing import Route

ROOT = Path(__file__).resolve().parent.parent
if str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

from app import workspace  # noqa: E402
from app.live.routes import FEED_ROUTE, FILE_ROUTE  # noqa: E402
from app.room import door  # noqa: E402
from app.room.routes import PHONE_ROUTES  # noqa: E402
from app.teach.routes import TEACH_ROUTES  # noqa: E402
from ccl.errors import UserError  # noqa: E402
from ccl.hosting import contests, rooms  # noqa: E402
from ccl.hosting.workspace import Workspace  # noqa: E402


@asynccontextmanager
async def serving(_: object) -> AsyncIterator[None]:
    server = workspace.server()
    if isinstance(server, Workspace) and (room := server.room()) and room.record.door:
        with suppress(UserError, OSError):  # the Room page then asks for a network
            door.open_for(room, room.record.door[0])
    for room in rooms.every():
        contests.advance(workspace.workspace_of(room.record.owner), room)
    gc.freeze()  # or each full collection walks all of PyTorch, and every page and picture waits for it
    yield
    door.shut()
    server.queue.shut_down()  # a signal may end the process without its exit handlers


def under_base_path(route: Route) -> Route:
    base = st.get_option("server.baseUrlPath").strip("/")
    return Route(f"/{base}{route.path}" if base else route.path, route.endpoint, methods=route.methods)


routes = [FEED_ROUTE, FILE_ROUTE, *TEACH_ROUTES]
routes += [workspace.HEARTBEAT_ROUTE, *PHONE_ROUTES] if workspace.is_hosted() else []
app = st.App(ROOT / "app" / "frame.py", routes=list(map(under_base_path, routes)), lifespan=serving)
