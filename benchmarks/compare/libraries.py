"""Each library's best fair settings: `library(workload)` returns its steps, from raw input.

A booster grows one tree with squared error and a learning rate of 1, and oneDAL a forest of one.
`fit(X, y)` returns a model. The other steps take that and rows, and `score` gives probabilities
or values. `bin(X, y)` returns what `binned fit` takes.
"""

import numpy as np
import pandas as pd

from benchmarks.compare.custom_loss import boost, derivatives

ON_PYTHON_314 = ("catboost", "ydf", "onedal")  # these have no build for 3.15


def _texts(X):
    return [name for name in X if X[name].dtype.kind == "O"] if isinstance(X, pd.DataFrame) else []


class Encoder:
    """Gives text columns to peers as categories, or as their codes beyond `most_levels`."""

    def __init__(self, most_levels=np.inf, fill=None):
        self.most_levels, self.fill, self.types = most_levels, fill, {}

    def __call__(self, X):
        if not isinstance(X, pd.DataFrame):
            return X
        X = X.copy(deep=False)
        for name in _texts(X):
            column = X[name].astype("category")
            if name in self.types:
                column = column.cat.set_categories(self.types[name])
            self.types[name] = column.cat.categories
            X[name] = column if len(self.types[name]) <= self.most_levels else column.cat.codes
        return X if self.fill is None else X.fillna(self.fill).to_numpy(np.float32)


def _estimator(job, make, encode=lambda X: X):
    def score(model, X):
        return getattr(model, "predict_proba", model.predict)(encode(X))

    def predict(model, X):
        return model.predict(encode(X))

    def fit(X, y):
        return make().fit(encode(X), y, sample_weight=job.weights(y))

    return {"fit": fit, "predict": predict, "score": score}


def _single(job):
    return job.model == "tree" and job.classes <= 2


def fasttree(job, threads):
    import fasttree as ft
    from fasttree import engine

    if job.model == "custom":
        return {"fit": lambda X, y: boost(X, y, job.trees, job.depth), "score": engine.predict_many}
    name = {"tree": "DecisionTree", "boosting": "GradientBoosting", "forest": "RandomForest"}
    kind = getattr(ft, name[job.model] + ("Classifier" if job.classes else "Regressor"))
    limits = {"max_depth": job.depth, "min_samples_leaf": job.min_leaf, "n_jobs": threads}
    if job.model == "tree":
        share = job.feature_share if job.feature_share < 1 else None
        limits |= {"max_leaf_nodes": job.leaves, "max_features": share}
    count = {} if job.model == "tree" else {"n_estimators": job.trees, "random_state": 0}
    return _estimator(job, lambda: kind(**limits, **count)) | {
        "shap": lambda model, X: model.shap_values(X),
        "bin": lambda X, y: (engine.Dataset(X), engine.Labels(y)),
        "binned fit": lambda binned: engine.grow(*binned, engine.TreeParams(**limits)),
    }


def sklearn(job, threads):
    from sklearn import ensemble, tree

    suffix = "Classifier" if job.classes else "Regressor"
    if job.model == "forest":
        kind = getattr(ensemble, "RandomForest" + suffix)
        return _estimator(job, lambda: kind(job.trees, n_jobs=threads, random_state=0), Encoder(0))
    kind = getattr(tree, "DecisionTree" + suffix)
    return _estimator(
        job, lambda: kind(max_depth=job.depth, min_samples_leaf=job.min_leaf), Encoder(0)
    )


def hist_boosting(job, threads):
    from sklearn import ensemble

    suffix = "Regressor" if _single(job) or not job.classes else "Classifier"
    kind = getattr(ensemble, "HistGradientBoosting" + suffix)
    limits = {
        "max_depth": job.depth,
        "min_samples_leaf": job.min_leaf,
        "max_leaf_nodes": job.leaves,
        "max_features": job.feature_share,
    }
    rounds = {"max_iter": job.trees, "learning_rate": 1 if job.trees == 1 else 0.1}
    return _estimator(job, lambda: kind(**limits, **rounds, early_stopping=False), Encoder(255))


def lightgbm(job, threads, **extra):
    import lightgbm as lgb

    encode = Encoder()
    params = {
        "objective": "l2" if _single(job) or not job.classes else "binary",
        "learning_rate": 1 if job.trees == 1 else 0.1,
        "max_depth": job.depth or -1,
        "num_leaves": job.leaves
        or (2**job.depth if job.depth else min(job.shape[0] // 4, 4096 * 8)),
        "feature_fraction_bynode": job.feature_share,
        "min_data_in_leaf": job.min_leaf,
        "num_threads": threads,
        "force_col_wise" if job.trees == 1 else "force_row_wise": True,
        "verbose": -1,
    } | extra
    if job.classes > 2:
        params |= {"objective": "multiclass", "num_class": job.classes}
    if job.model == "custom":
        params["objective"] = lambda raw, data: derivatives(raw, data.get_label())
    return {
        "fit": lambda X, y: lgb.train(
            params, lgb.Dataset(encode(X), y, weight=job.weights(y)), job.trees
        ),
        "predict": lambda model, X: model.predict(encode(X)),
        "shap": lambda model, X: model.predict(X, pred_contrib=True),
        "bin": lambda X, y: lgb.Dataset(X, y, params=params).construct(),
        "binned fit": lambda data: lgb.train(params, data, 1, keep_training_booster=True),
    }


def lightgbm_quantised(job, threads):
    return lightgbm(job, threads, use_quantized_grad=True)


def xgboost(job, threads):
    import xgboost as xgb

    encode = Encoder()
    params = {"max_depth": job.depth or 0, "nthread": threads, "eta": 0.1}
    if job.model == "tree":
        params |= {"eta": 1, "lambda": 0, "min_child_weight": job.min_leaf}
        params |= {"colsample_bynode": job.feature_share}
        params |= {"max_leaves": job.leaves, "grow_policy": "lossguide"} if job.leaves else {}
    elif job.classes == 2:
        params["objective"] = "binary:logistic"
    elif job.classes:
        params |= {"objective": "multi:softprob", "num_class": job.classes}

    def binned(X, y):
        return xgb.QuantileDMatrix(
            encode(X), y, weight=job.weights(y), enable_categorical=True, nthread=threads
        )

    return {
        "fit": lambda X, y: xgb.train(params, binned(X, y), job.trees),
        "predict": lambda model, X: model.inplace_predict(encode(X)),
        "shap": lambda model, X: model.predict(xgb.DMatrix(X), pred_contribs=True),
        "bin": binned,
        "binned fit": lambda data: xgb.train(params, data, 1),
    }


def catboost(job, threads):
    import catboost as cb

    def encode(X):
        return X.fillna(dict.fromkeys(_texts(X), "")) if _texts(X) else X

    def fit(X, y):
        kind = cb.CatBoostRegressor if _single(job) else cb.CatBoostClassifier
        shape = {"grow_policy": "Depthwise", "min_data_in_leaf": job.min_leaf, "depth": job.depth}
        rounds = {"iterations": job.trees, "learning_rate": 1 if job.trees == 1 else 0.1}
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": threads}
        plain = {"bootstrap_type": "No", "random_strength": 0, "leaf_estimation_iterations": 1}
        model = kind(**shape, **rounds, **quiet, **plain)  # one Newton step a leaf, as all others
        return model.fit(encode(X), y, cat_features=_texts(X))

    return _estimator(job, None, encode) | {"fit": fit}


def ydf(job, threads):
    import ydf

    def columns(X):
        return X if isinstance(X, pd.DataFrame) else {"x": X}

    def fit(X, y):
        learner = ydf.CartLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if job.classes else ydf.Task.REGRESSION,
            max_depth=job.depth + 1 if job.depth else -1,
            min_examples=job.min_leaf,
            validation_ratio=0.0,
            discretize_numerical_columns=True,
            num_threads=threads,
        )
        table = X.assign(y=y) if isinstance(X, pd.DataFrame) else {"x": X, "y": y}
        return learner.train(table, verbose=0)

    return {"fit": fit, "predict": lambda model, X: model.predict(columns(X))}


def onedal(job, threads):
    from sklearnex import ensemble

    kind = ensemble.RandomForestClassifier if job.classes else ensemble.RandomForestRegressor
    limits = {"max_depth": job.depth, "min_samples_leaf": job.min_leaf, "n_jobs": threads}
    if job.model == "tree":
        limits |= {"bootstrap": False, "max_features": None}
    return _estimator(
        job, lambda: kind(job.trees, random_state=0, **limits), Encoder(0, fill=-9999)
    )
