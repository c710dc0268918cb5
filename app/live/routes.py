"""What a browser fetches beside Streamlit's own traffic: pictures, and the scripts that paint them."""

import gzip
import mimetypes
import zlib
from functools import cache
from importlib.resources import files
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from app.live import feeds
from app.navigation import ASSETS

FILES = {path.name: path for path in (*(ASSETS / "web").iterdir(), ASSETS / "style.css", ASSETS / "logo.svg")}
FILES["plotly.min.js"] = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
COMPILE_EARLY = b"//# allFunctionsCalledOnLoad\n"  # a hint to V8, which brings a first chart half a second sooner
TYPES = mimetypes.MimeTypes()  # Python's own table: Windows' registry may call a script plain text


async def latest(request: Request, feed: feeds.Feed, frame: int = 0) -> Response:
    picture = feed.fresh(frame) or await run_in_threadpool(feed.picture, frame, wait=False)
    return _packed(request, picture.packed, picture.version, "application/json")


async def _feed(request: Request) -> Response:
    feed, frame = feeds.find(request.path_params["token"]), request.path_params["frame"]
    return await latest(request, feed, frame) if feed and frame < feed.frames else Response(status_code=404)


def _file(request: Request) -> Response:
    name = request.path_params["name"]
    return _packed(request, *_read(name), TYPES.guess_type(name)[0]) if name in FILES else Response(status_code=404)


@cache
def _read(name: str) -> tuple[bytes, str]:
    content = (COMPILE_EARLY if name == "plotly.min.js" else b"") + FILES[name].read_bytes()
    return gzip.compress(content, 4), f'"{zlib.crc32(content):x}"'


def _packed(request: Request, packed: bytes, version: str, kind: str | None) -> Response:
    """Compressed once for everyone, and not sent to a browser that has it."""
    headers = {"ETag": version, "Cache-Control": "private, no-cache"}
    if request.headers.get("If-None-Match") == version:
        return Response(status_code=304, headers=headers)
    return Response(packed, headers=headers | {"Content-Encoding": "gzip"}, media_type=kind)


FILE_ROUTE = Route("/live/files/{name}", _file)
FEED_ROUTE = Route("/live/feeds/{token}/{frame:int}", _feed)
