"""Compare selection schemes, and random search, at equal generations on the same rows."""

from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error

from evoens import EvoEnsembleRegressor

X, y = make_friedman1(500, noise=1, random_state=0)
X_test, y_test = make_friedman1(2000, noise=1, random_state=1)

print("Test RMSE   pick   within 300 parameters")
for algorithm in ("nsga2", "moead", "random"):
    model = EvoEnsembleRegressor(algorithm, n_generations=2).fit(X, y)
    points = model, model.select(where="n_parameters <= 300")
    pick, small = (root_mean_squared_error(y_test, each.predict(X_test)) for each in points)
    print(f"{algorithm:10} {pick:.3f}   {small:.3f}")
