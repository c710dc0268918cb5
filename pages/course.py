from app import presenter
from app.course.slide import Slide
from app.course.wayfinding import current_step
from app.page_state import PageState

state = PageState("course")
presenter.offer(state)
step = current_step(state)
slide = Slide(state, step.title, step.prose, step.claim)
step.show(slide)
slide.finish()
