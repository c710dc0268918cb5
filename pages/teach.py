from app import presenter
from app.live import screen
from app.page_state import PageState
from app.teach.view import SHOWN_FROM_BUFFER
from app.workspace import is_hosted, token
from ccl.hosting.teach import record

presenter.offer(PageState("teach"))
limits = {
    "side": record.SIDE,
    "least": record.LEAST_FRAMES,
    "frames": record.MOST_FRAMES,
    "things": record.MOST_THINGS,
    "name": record.NAME_LENGTH,
    "shown": SHOWN_FROM_BUFFER,
    "buffer": record.LARGEST_BUFFER,
}
# Between two live answers, and between two looks at a round that is being learned.
seconds = {"answer": 0.2, "poll": 0.6} if is_hosted() else {"answer": 0.08, "poll": 0.2}
screen.mount("teach", {"teach": {"token": token(), "limits": limits, "seconds": seconds}})
