"""Why a fitted model predicts what it does."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from evoens.estimators.fitted import FittedFronts, kept_columns
from evoens.estimators.shapley import Shapley
from evoens.estimators.validation import as_table
from evoens.names import unknown_name
from evoens.threads import thread_count

BASE_VALUE = "base_value"


class Explained(FittedFronts):
    @property
    def feature_importances_(self) -> np.ndarray:
        """Per table column, its share of the rise in loss when columns are shuffled one by one."""
        self._compact_pick()
        importances = np.zeros(self.n_features_in_)
        if (own := self._importances.get(self.pick_)) is None:  # type: ignore[arg-type]
            shapley = self._shapley()  # it was not measured, so its contributions stand in
            rows = shapley.background
            own = np.square(shapley.of(rows, shapley.starts.argmax(axis=0))).mean(axis=0)
            importances[shapley.encoder.needed] = own
        else:
            importances[own[0].astype(int)] = own[1]
        return importances / (importances.sum() or 1)

    def explain(self, X: Any, label: Any = None) -> pd.DataFrame:
        """Each column's contribution to each row's prediction, and last the base value.

        A row sums to the prediction, or for classes to the log-odds of `label`: by default the
        last of two classes, and the likeliest of more.
        """
        shapley, table = self._shapley(), as_table(X)
        encoded, names = self._encode(table, shapley.encoder), shapley.encoder.names
        if label is not None:
            if label not in (classes := list(getattr(self, "classes_", ()))):
                raise unknown_name("class", str(label), map(str, classes))
            output = np.full(len(encoded), classes.index(label))
        elif self._target.n_classes > 2:
            output = shapley.values(encoded).argmax(axis=0)
        else:
            output = np.full(len(encoded), len(shapley.starts) - 1)
        result, step = np.zeros((len(encoded), len(names) + 1)), shapley.rows_at_once

        def work(start: int) -> None:
            rows = slice(start, start + step)
            result[rows, shapley.encoder.needed] = shapley.of(encoded[rows], output[rows])

        with ThreadPoolExecutor(thread_count(getattr(self, "n_jobs", 1))) as pool:
            list(pool.map(work, range(0, len(encoded) * bool(shapley.encoder.width), step)))
        result[:, -1], base = shapley.starts.mean(axis=1)[output], BASE_VALUE
        while base in names:
            base += "_"
        return pd.DataFrame(result, getattr(table, "index", None), [*names, base])

    def _shapley(self) -> Shapley:
        ensemble, encoder, position = self._compact_pick()
        if self._background is None:
            raise self._too_old("explanations")
        target = self._target
        return Shapley(
            encoder,
            kept_columns(self._background, position).astype(np.float32),
            lambda X: target.explained(ensemble.outputs(X, target).astype(float)),
            sum(each.n_parameters for each in ensemble.models),
        )
