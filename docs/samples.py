"""Write the files that the manual's examples use into the current folder: python docs/samples.py

The wine and the digits come with scikit-learn, from the UCI repository (Forina and others; Alpaydin
and Kaynak). Everything else is made up here.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, load_wine

from widemargin.io import write_libsvm

SCRIPT = """\
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

X, y = load_digits(return_X_y=True)
print(cross_val_score(SVC(C=10), X, y).mean().round(2))
"""


def write_table(name, columns):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def wine():
    bottles = load_wine()
    columns = dict(zip(bottles.feature_names, bottles.data.T, strict=True))
    write_table("wine.csv", columns | {"cultivar": np.array(list("ABC"))[bottles.target]})


def digits():
    X, y = load_digits(return_X_y=True)
    write_libsvm(X[:1000], y[:1000], "digits.train")
    write_libsvm(X[1000:], y[1000:], "digits.test")


def customers(name, ids, chance):
    """About one in ten buys: most often the middle-aged, nurses, and those who visit often."""
    age, visits = chance.randint(18, 80, len(ids)), chance.poisson(4, len(ids))
    job = chance.choice(["clerk", "nurse", "retired"], len(ids))
    keenness = visits / 2 - abs(age - 45) / 10 + (job == "nurse") + chance.normal(size=len(ids))
    bought = np.where(keenness > 2.9, "yes", "no")
    write_table(name, {"id": ids, "age": age, "visits": visits, "job": job, "bought": bought})


def genes(chance):
    """Forty samples, two from each patient. Five of the 300 genes tell the two types apart."""
    patient = np.arange(40) // 2
    levels = chance.normal(size=(40, 300)) + chance.normal(size=(20, 300))[patient] / 2
    levels[patient % 2 == 1, :5] += 2
    names = [f"S{number}" for number in range(1, 41)]
    by_sample = dict(zip(names, levels.round(3), strict=True))
    write_table("expression.csv", {"gene": [f"G{n}" for n in range(1, 301)]} | by_sample)
    types = np.where(patient % 2, "AML", "ALL")
    write_table("patients.csv", {"sample": names, "patient": patient + 1, "cancer": types})


def messages(chance):
    plain = "see you at the station later call me when lunch is ready thanks for today"
    words = {"ham": plain.split(), "spam": f"{plain} {'win free prize claim cash ' * 3}".split()}
    labels = chance.choice(["ham", "spam"], 400, p=[0.7, 0.3])
    texts = [" ".join(chance.choice(words[label], 7)) for label in labels]
    write_table("messages.csv", {"message": texts, "label": labels})


def reads(chance):
    """Every promoter has the motif TATAAT somewhere."""
    letters, is_promoter = chance.choice(list("ACGT"), (300, 60)), np.arange(300) % 2 == 1
    for read, start in zip(np.flatnonzero(is_promoter), chance.randint(0, 54, 150), strict=True):
        letters[read, start : start + 6] = list("TATAAT")
    site = np.where(is_promoter, "promoter", "other")
    write_table("reads.csv", {"dna": list(map("".join, letters)), "site": site})


def write_all():
    chance = np.random.RandomState(0)  # its stream is the same in every NumPy
    wine()
    digits()
    customers("customers.csv", range(1, 3001), chance)
    customers("next-month.csv", range(3001, 4001), chance)
    genes(chance)
    messages(chance)
    reads(chance)
    Path("script.py").write_text(SCRIPT, encoding="utf-8")


if __name__ == "__main__":
    write_all()
