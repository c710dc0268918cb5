"""All that a phone can ask for. None of it takes the name of a run or a file, and none of it leads the room."""

import re
from collections.abc import Callable

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from app.live.routes import FILES, latest
from app.room import showing
from app.workspace import workspace_of
from ccl.errors import UserError
from ccl.hosting import contests, rooms
from ccl.hosting.rooms import Room
from ccl.hosting.rooms.record import Choice

NO_ROOM = "This room has closed, or its address was mistyped."


def _open_room(request: Request) -> Room | None:
    try:
        room = rooms.find(request.path_params["code"].upper())
    except UserError:  # the Room page tells the lecturer
        return None
    return room if room and room.is_open else None


def _page(request: Request) -> Response:
    if _open_room(request) is None:
        return PlainTextResponse(NO_ROOM, 404)
    return FileResponse(FILES["phone.html"], media_type="text/html")


async def _picture(request: Request) -> Response:
    if (room := _open_room(request)) is None:
        return PlainTextResponse(NO_ROOM, 404)
    room.seat_of(request.headers.get("CCL-Seat", ""))
    return await latest(request, showing.feed_of(room))


def _guess(room: Room, seat: int, asked: dict[str, str]) -> None:
    option = asked.get("option", "")
    room.guess(seat, asked.get("question", ""), int(option) if re.fullmatch("[0-9]{1,2}", option) else -1)


def _enter(room: Room, seat: int, asked: dict[str, str]) -> None:
    try:
        choice = Choice.model_validate_strings(asked)
    except ValidationError:
        raise UserError("Those settings are not on offer.") from None
    contests.enter(workspace_of(room.record.owner), room, seat, choice)


def _action(name: str, act: Callable[[Room, int, dict[str, str]], None]) -> Route:
    """Its answer is what only this phone knows, and the reason for any refusal."""

    def perform(room: Room, secret: str, asked: dict[str, str]) -> Response:
        refusal = None
        try:
            act(room, room.take_seat(secret), asked)
        except UserError as error:
            refusal = str(error)
        except OSError as error:
            refusal = f"That could not be saved: {error.strerror}."
        seat, questions = room.seat_of(secret), room.record.questions
        guesses = {key: question.guesses[seat] for key, question in questions.items() if seat in question.guesses}
        return JSONResponse({"seat": seat, "guesses": guesses, "refusal": refusal}, 409 if refusal else 200)

    async def endpoint(request: Request) -> Response:
        secret = request.headers.get("CCL-Seat", "")
        if (room := _open_room(request)) is None:
            return PlainTextResponse(NO_ROOM, 404)
        if not re.fullmatch("[0-9a-f]{32}", secret):
            return PlainTextResponse("The request names no seat.", 400)
        return await run_in_threadpool(perform, room, secret, dict(request.query_params))

    return Route(f"/join/{{code}}/{name}", endpoint, methods=["POST"])


PHONE_ROUTES = [
    Route("/join/{code}", _page),
    Route("/join/{code}/picture", _picture),
    _action("seat", lambda room, seat, asked: None),
    _action("guess", _guess),
    _action("enter", _enter),
]
