"""The learners that need only one machine: regression and novelty detection."""

from widemargin.learners.assembly import assemble
from widemargin.learners.trainer import Task, Trainer
from widemargin.learners.warm_start import WarmStart
from widemargin.models.support import SupportModel
from widemargin.progress import Progress
from widemargin.solvers.dual import DualProblem


def train_single(
    trainer: Trainer,
    problem: DualProblem,
    *,
    warm: WarmStart | None = None,
    progress: Progress | None = None,
) -> SupportModel:
    """Return the model whose one output solves `problem`."""
    task = Task(problem if warm is None else warm.apply(problem, 0), "these rows")
    return assemble(trainer, list(trainer.train([task], 1, progress)))
