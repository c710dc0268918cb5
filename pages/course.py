from app import presenter
from app.course.slide import Slide
from app.course.wayfinding import current_step
from app.memory import Memory

memory = Memory("course")
presenter.offer(memory)
step = current_step(memory)
slide = Slide(memory, step.title, step.prose, step.claim)
step.show(slide)
slide.finish()
