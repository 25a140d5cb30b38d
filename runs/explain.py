"""Fit a regressor with a monotone effect, then ask for intervals and for reasons."""

import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from evoens import EvoEnsembleRegressor

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

model = EvoEnsembleRegressor(monotonic_cst={"bmi": 1}).fit(X, y)

lower, upper = model.predict_interval(X_test, coverage=0.9).T
print(f"Test rows within their 90% interval: {y_test.between(lower, upper).mean():.0%}")

print("\nThe columns that matter most:")
print(pd.Series(model.feature_importances_, X.columns).nlargest(3).round(2).to_string())

print("\nEach row's contributions, which sum to its prediction:")
print(model.explain(X_test[:3]).round(1).to_string())
