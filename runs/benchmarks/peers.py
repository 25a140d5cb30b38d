"""CatBoost and LightGBM as the benchmarks run them. Each library loads on first use."""

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from runs.benchmarks.common import loss_of, predictions, sized, split, trial

_RATE, _PATIENCE, _TEXT_AXES = 0.05, 50, 60


def catboost_trial(parts):
    """With its defaults: the test loss, the seconds, and the stored numbers of its trees."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    texts = list(parts.X.select_dtypes(exclude="number"))
    X, X_test = (
        each.assign(**{name: each[name].astype("string").fillna("missing") for name in texts})
        for each in parts[:2]
    )
    model = (CatBoostClassifier if parts.classify else CatBoostRegressor)(
        **sized({}, dict(iterations=5, thread_count=1)),
        cat_features=texts,
        verbose=0,
        allow_writing_files=False,
    )
    loss, seconds = trial(model, parts._replace(X=X, X_test=X_test))
    n_splits = np.log2(model.get_tree_leaf_counts()).sum()  # a level's nodes share one split
    return loss, seconds, int(model.get_leaf_values().size + 2 * n_splits)


def lightgbm(classify, **settings):
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if classify else LGBMRegressor
    return kind(verbose=-1, **settings | sized({}, dict(n_estimators=5, n_jobs=1)))


def lightgbm_size(model):
    """A value per leaf, and a column and a threshold per split."""
    return sum(3 * tree["num_leaves"] - 2 for tree in model.booster_.dump_model()["tree_info"])


def _encoder(name, column):
    """A function that turns a column like this training column into LightGBM's."""
    if pd.api.types.is_numeric_dtype(column):
        return lambda cells: {name: cells}
    sample = column.dropna().head(1000).astype(str)
    if column.dtype != "category" and sample.str.match(r"\d{4}-\d\d-\d\d|\d{8}T").all():

        def calendar(cells):
            dates = pd.to_datetime(cells, format="ISO8601", utc=True)
            seconds = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
            cycles = ("month", "day_of_week", "hour")
            return {name: seconds} | {f"{name}_{each}": getattr(dates.dt, each) for each in cycles}

        return calendar
    if sample.str.count(" ").mean() > 5 and sample.nunique() > len(sample) / 2:
        grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4))  # as skrub's StringEncoder
        axes = make_pipeline(grams, TruncatedSVD(sized(_TEXT_AXES, 2), random_state=0))
        axes.fit(column.fillna(""))
        return lambda cells: {
            f"{name}_{at}": axis for at, axis in enumerate(axes.transform(cells.fillna("")).T)
        }
    known = pd.Index(column.dropna().unique().tolist()).sort_values()
    return lambda cells: {name: pd.Categorical.from_codes(known.get_indexer(cells), known)}


def for_lightgbm(parts):
    """Native categories, dates as seconds and cycles, free text as axes, and plain names."""
    encoders = {name: _encoder(f"x{at}", parts.X[name]) for at, name in enumerate(parts.X)}

    def encoded(X):
        columns = (encode(X[name]).items() for name, encode in encoders.items())
        return pd.DataFrame({name: cells for own in columns for name, cells in own})

    return parts._replace(X=encoded(parts.X), X_test=encoded(parts.X_test))


def _stopped(X, X_check, y, y_check, classify, **settings):
    from lightgbm import early_stopping

    model = lightgbm(classify, n_estimators=3000, learning_rate=_RATE, **settings)
    stop = early_stopping(_PATIENCE, verbose=False)
    return model.fit(X, y, eval_X=X_check, eval_y=y_check, callbacks=[stop])


def early_stopped(X, y, classify, **settings):
    """15% of the rows choose the number of trees. Then it learns from all rows, as evoens does."""
    n_trees = _stopped(*split(X, y, classify, share=0.15), **settings).best_iteration_
    return lightgbm(classify, n_estimators=n_trees, learning_rate=_RATE, **settings).fit(X, y)


def bagged_lightgbm_loss(parts):
    """Five early-stopped fold models, averaged."""
    X, X_test, y, y_test, classify = for_lightgbm(parts)
    folds = (StratifiedKFold if classify else KFold)(5, shuffle=True, random_state=0)
    models = (
        _stopped(X.iloc[fit], X.iloc[check], y[fit], y[check], classify, colsample_bytree=0.6)
        for fit, check in folds.split(X, y)
    )
    return loss_of(np.mean([predictions(each, X_test, classify) for each in models], 0), y_test)
