"""What `fit` does around any learner."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from widemargin.estimators.parameters import check_parameter, check_parameters
from widemargin.estimators.state import all_or_nothing
from widemargin.native.threads import thread_count
from widemargin.progress import Progress, progress_bar


class Fitter(BaseEstimator, ABC):  # type: ignore[misc]
    """Checks the parameters, draws the progress, and gives the warnings once the fit is safe."""

    verbose: bool | int
    n_jobs: int | None

    @abstractmethod
    def _fit(
        self,
        X: Any,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        progress: Progress | None,
    ) -> list[Warning]:
        """Set the fitted attributes, and return what the user should be warned of."""

    def fit(self, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            With `kernel="precomputed"`, the kernel matrix of shape (n_samples, n_samples).
        y : array of shape (n_samples,)
            The labels or targets.
        sample_weight : array of shape (n_samples,), optional
            Multiplies each row's part in the loss. A row of weight 0 takes no part.
        """
        check_parameters(self)
        bar = progress_bar(type(self).__name__) if self.verbose else nullcontext()
        with all_or_nothing(self), bar as progress:
            cautions = self._fit(X, y, sample_weight, progress)
        for caution in cautions:
            warnings.warn(caution, stacklevel=2)
        return self

    def _threads(self) -> int:
        return thread_count(check_parameter(self, "n_jobs"))
