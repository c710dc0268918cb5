"""All that the Teach page asks for. A request acts for the visitor that it names, and on nobody else's things."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from anyio import CapacityLimiter, to_thread
from pydantic import ValidationError, validate_call
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from app.teach import view
from app.text import without_paths
from app.workspace import TOKEN, workspace_with
from ccl.errors import UserError
from ccl.hosting.teach import record as stored
from ccl.hosting.teach.tutor import Tutor
from ccl.networks.catalog import is_pretrained

FRAME_BYTES = 3 * stored.SIDE**2 + 1000  # more than any JPEG of a frame needs
SHOWN_AGAIN = 20  # test frames of a thing that has been learned

# Threads share Python's lock, so a class that presses Learn all at once would hold up every live answer.
_answering, _starting = CapacityLimiter(2), CapacityLimiter(1)
_answering_slowly = CapacityLimiter(1)


def _line_for_answers(token: str) -> CapacityLimiter:
    """A pretrained backbone costs far more than a small network, so its answers wait in a line of their own."""
    with suppress(UserError, OSError):  # the answer itself says what is wrong
        if is_pretrained(Tutor(workspace_with(token)).record().learners.backbone):
            return _answering_slowly
    return _answering


def _answer(tutor: Tutor, body: bytes, learned: int) -> view.Facts:
    return view.answer(tutor, learned, stored.frames_of(body, most=1)[0])


def _take(tutor: Tutor, take: str) -> bytes:
    return stored.take_file(tutor.owner, stored.Take(id=take, frames=0)).read_bytes()


def _tested(tutor: Tutor, dataset: str, thing: int) -> bytes:
    for one in tutor.record().rounds:
        if one.dataset == dataset and thing in range(len(one.names)):
            return stored.as_strip(tutor.frames(one, thing, "test")[:SHOWN_AGAIN])
    raise UserError("That round has been undone meanwhile.")


def _collect(tutor: Tutor, body: bytes, thing: int) -> None:
    tutor.collect(thing, stored.frames_of(body))


def _choose(tutor: Tutor, first: str, second: str, buffer_size: int, backbone: str) -> None:
    tutor.choose(stored.Learners(methods=(first, second), buffer_size=buffer_size, backbone=backbone))


def _route(
    name: str,
    act: Callable[..., Any],
    frames: int = 0,
    line: Callable[[str], CapacityLimiter | None] = lambda token: None,
) -> Route:
    """`act` takes the query, and a body of so many frames. If it gives nothing, the answer is the page's state."""
    checked = validate_call(act, config={"arbitrary_types_allowed": True})  # type: ignore[call-overload]

    def perform(token: str, body: bytes, query: dict[str, str]) -> Response:
        tutor = Tutor(workspace_with(token))
        try:
            found = checked(tutor, *[body] * bool(frames), **query) or view.state(tutor)
        except ValidationError as error:
            return _refusal(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.", 400)
        except UserError as error:
            return _refusal(str(error))
        except OSError as error:
            return _refusal(f"That could not be read or saved: {error.strerror}.")
        return Response(found, media_type="image/png") if isinstance(found, bytes) else JSONResponse(found)

    async def endpoint(request: Request) -> Response:
        # On a laptop too: another site's page cannot send this header, and so cannot act here.
        if not TOKEN.fullmatch(token := request.headers.get("CCL-Visitor", "")):
            return _refusal("The request names no visitor.", 400)
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > frames * FRAME_BYTES:
                    return _refusal("That is more than this page takes at once.", 413)
        except ClientDisconnect:
            return _refusal("The request broke off.", 400)
        return await to_thread.run_sync(perform, token, bytes(body), dict(request.query_params), limiter=line(token))

    return Route(f"/live/teach/{name}", endpoint, methods=["POST"])


def _refusal(reason: str, status: int = 409) -> Response:
    return JSONResponse({"refusal": without_paths(reason)}, status)


ACTIONS = (
    *(Tutor.add_thing, Tutor.rename, Tutor.remove_thing, Tutor.remove_frame),
    *(Tutor.stop, Tutor.undo, Tutor.start_over),
)
TEACH_ROUTES = [
    _route("state", view.state),
    _route("choices", view.choices),
    _route("take", _take),
    _route("tested", _tested),
    _route("answer", _answer, frames=1, line=_line_for_answers),
    _route("collect", _collect, frames=stored.MOST_FRAMES),
    _route("choose", _choose),
    *(_route(action.__name__, action, line=lambda token: _starting) for action in (Tutor.learn, Tutor.load_example)),
    *(_route(action.__name__, action) for action in ACTIONS),
]
