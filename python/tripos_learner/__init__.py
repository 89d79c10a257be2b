"""Lets a Python model take part in a Tripos study. Tripos puts this package on the path of every learner it starts."""

from .protocol import Learner, Lesson, Question, Refusal, Setup, Step, serve

__all__ = ["Learner", "Lesson", "Question", "Refusal", "Setup", "Step", "serve"]
