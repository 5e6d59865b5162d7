"""The benchmark's workloads: which data, prepared how, fitted with which arguments."""

from __future__ import annotations

import gzip
import lzma
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import minmax_scale, normalize, scale

Data = tuple[Any, np.ndarray]
FASHION = Path("/usr/share/datasets/fashion-mnist")  # where Debian's dataset-fashion-mnist puts it


@dataclass(frozen=True)
class Folders:
    data: Path
    fashion: Path


@dataclass(frozen=True)
class Workload:
    load: Callable[[Folders], Data]
    C: float
    gamma: float
    estimator: str = "SVC"


def read_sparse(folders: Folders, name: str) -> Data:
    with lzma.open(folders.data / f"{name}.xz") as file:
        X, y = load_svmlight_file(file)
    # scikit-learn's SVC refuses the 64-bit indices that its own reader returns.
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def read_dense(folders: Folders, name: str) -> Data:
    X, y = read_sparse(folders, name)
    return X.toarray(), y


def covtype(folders: Folders, rows: int) -> Data:
    table = np.loadtxt(folders.data / "covtype.csv.xz", delimiter=",", skiprows=1)
    chosen = np.random.default_rng(0).permutation(len(table))[:rows]
    return minmax_scale(table[:, :-1])[chosen], np.where(table[chosen, -1] == 2, 1.0, -1.0)


def fashion(folders: Folders, rows: int, part: str = "train") -> Data:
    with gzip.open(folders.fashion / f"{part}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)
    with gzip.open(folders.fashion / f"{part}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    return images[:rows] / 255.0, labels[:rows].astype(float)


def shirts(folders: Folders) -> Data:
    X, y = fashion(folders, 20_000)
    return X, np.where(y == 6, 1.0, -1.0)


def news(folders: Folders) -> Data:
    X, y = read_sparse(folders, "news20")
    return normalize(X[:8000]), np.where(y[:8000] <= 10, 1.0, -1.0)


def cadata(folders: Folders) -> Data:
    X, y = read_dense(folders, "cadata")
    return scale(X), scale(y)


def embeddings(rows: int, width: int, classes: int) -> Data:
    """Float32 rows of unit length: 64 latent dimensions of falling variance, and some noise."""
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    latent = 0.7 * random.normal(size=(classes, 64))[y] + random.normal(size=(rows, 64))
    X = latent / np.sqrt(np.arange(1, 65)) @ random.normal(size=(64, width))
    return normalize(X + 0.2 * random.normal(size=X.shape)).astype(np.float32), y


WORKLOADS = {
    "a9a": Workload(lambda f: read_sparse(f, "a9a"), C=1, gamma=0.05),
    "w8a": Workload(lambda f: read_sparse(f, "w8a"), C=10, gamma=0.05),
    "ijcnn1": Workload(lambda f: read_dense(f, "ijcnn1"), C=32, gamma=2),
    "cod-rna": Workload(lambda f: read_dense(f, "cod-rna.rescaled"), C=10, gamma=0.5),
    "covtype-30k": Workload(lambda f: covtype(f, 30_000), C=32, gamma=32),
    "letter": Workload(lambda f: read_dense(f, "letter.scale"), C=16, gamma=4),
    "shuttle": Workload(lambda f: read_dense(f, "shuttle.scale"), C=2048, gamma=8),
    "usps": Workload(lambda f: read_dense(f, "usps"), C=10, gamma=0.01),
    "fashion-10k": Workload(lambda f: fashion(f, 10_000), C=10, gamma=0.01),
    "shirt-20k": Workload(shirts, C=10, gamma=0.01),
    "news-8k": Workload(news, C=10, gamma=1),
    "cadata": Workload(cadata, C=10, gamma=0.5, estimator="SVR"),
}


def svmguide1_rows(folders: Folders) -> Data:
    X, y = read_dense(folders, "svmguide1")
    return minmax_scale(X, (-1, 1)), y


def usps_rows(folders: Folders) -> Data:
    X, y = read_dense(folders, "usps")
    return X[:3000], y[:3000]


CS, GAMMAS = 2.0 ** np.arange(-5, 16, 2), 2.0 ** np.arange(-15, 4, 2)  # those of LIBSVM's grid.py
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
GRID_ROWS = {"svmguide1": svmguide1_rows, "usps": usps_rows}
