"""Evolve a front of ensembles, score a small point beside the pick, and plot the front."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from evoens import EvoEnsembleClassifier
from evoens.report import plot_front

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = EvoEnsembleClassifier().fit(X, y)
print(model.tradeoffs_[["error", "n_parameters", "n_members"]])

small = model.select(where="n_parameters <= 300")
print(f"Test accuracy of the pick: {model.score(X_test, y_test):.3f}")
print(f"Test accuracy within 300 parameters: {small.score(X_test, y_test):.3f}")

out = Path("runs/out")
out.mkdir(parents=True, exist_ok=True)
small.save(out / "small.evoens")
plot_front(model).figure.savefig(out / "front.png")
print(f"Wrote small.evoens and front.png to {out}")
