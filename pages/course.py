from app import presenter
from app.course.slide import Slide
from app.course.wayfinding import current_step
from app.page_state import PageState
from app.room import showing
from ccl.hosting.rooms.record import Scene
from ccl.teaching.steps import Mistake

state = PageState("course")
presenter.offer(state)
step = current_step(state)
try:
    Slide(state, step).show()
except Mistake:
    showing.lead_step(Scene(title=step.title))
    raise
