"""The model file: a ZIP archive of `model.json` and the raw bytes of each array.

ZIP's checksums find damage. A member is compressed where that pays, but never so far that a small
file could unpack to a vast one.
"""

import json
import os
import zipfile
import zlib
from typing import IO, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.io.catalogue import is_public_estimator
from widemargin.io.files import PathLike, replacing
from widemargin.io.model_tree import MAX_NESTING, decode, encode
from widemargin.io.scalers import check_pipeline, split_pipeline

FORMAT = "widemargin model"
VERSION = 2
MAX_TREE_BYTES = 512 * 2**20
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_RATIO = 100  # of the unpacked size to the file's own

_TREE = "model.json"
_CHUNK_BYTES = 2**22
_LEAST_PACKED, _PROBE_BYTES, _LEVEL = 4096, 2**16, 3


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to one file, which holds no code and opens in every later release.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of widemargin. It may be the last step of a `Pipeline` whose other
        steps are `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler`, `RobustScaler` or `Normalizer`.
    path : str or PathLike
        The file, whose name usually ends in .wm. If the save fails, a file that was already there
        stays as it was.

    Raises
    ------
    TypeError
        If the model holds code, such as a callable `kernel` or `scoring`, a subclass of your own,
        or any other pipeline step. Pickle takes those.
    ValueError
        If the model is not fitted, or the file would not open again.

    See Also
    --------
    load : Reads the file.

    Examples
    --------
    >>> from widemargin import SVC, load, save
    >>> model = SVC(C=10).fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> save(model, "model.wm")
    >>> load("model.wm")
    SVC(C=10)
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) takes a fitted model, not a {type(model).__name__}.")
    if type(model) is Pipeline:
        split_pipeline(model, "A model file")
    arrays: list[np.ndarray] = []
    tree = encode(model, arrays, type(model).__name__)
    check_is_fitted(model)
    header = {"format": FORMAT, "version": VERSION, "written_by": widemargin.__version__}
    text = json.dumps(header | {"model": tree}, separators=(",", ":")).encode()
    _check_size(len(text), len(text) + sum(array.nbytes for array in arrays))
    raws = [array.reshape(-1).view(np.uint8) for array in arrays]
    try:  # whatever is written must open
        _check_whole(decode(tree, raws.__getitem__))
    except Exception as error:
        raise ValueError(f"This {type(model).__name__} cannot be saved: {error}") from None
    members = {_TREE: memoryview(text)} | {f"arrays/{n}": raw.data for n, raw in enumerate(raws)}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():  # undated: equal models give equal files
            method = zipfile.ZIP_DEFLATED if _packing_pays(content) else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, method, _LEVEL)


def _packing_pays(content: memoryview) -> bool:
    """Measured numbers hardly shrink, and would only slow `save` and `load`."""
    probe = content[len(content) // 2 :][:_PROBE_BYTES]
    if len(content) < _LEAST_PACKED or len(zlib.compress(probe, _LEVEL)) > len(probe) / 2:
        return False
    return len(content) <= MAX_RATIO * len(zlib.compress(content, _LEVEL))


def load(path: PathLike) -> Any:
    """Read a model that `save` or the command line wrote, in this release or an earlier one.

    Unlike a pickle, the file holds no code to run.

    Parameters
    ----------
    path : str or PathLike
        The model file.

    Returns
    -------
    estimator
        The fitted model, with its arguments and attributes.

    Raises
    ------
    ValueError
        If the file is damaged or inconsistent, is not a widemargin model, or has a newer format.

    See Also
    --------
    widemargin.io.read_libsvm_model : Reads LIBSVM's model files.

    Examples
    --------
    >>> from widemargin import SVC, load, save
    >>> save(SVC().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]), "model.wm")
    >>> load("model.wm").predict([[4.5]]).tolist()
    ['high']
    """
    with open(path, "rb") as file:
        start = file.read(8)
        if start == b"svm_type":
            raise ValueError(
                f"{path} is a LIBSVM model: use wm-svm-predict or io.read_libsvm_model."
            )
        if not b"PK".startswith(start[:2]):
            raise ValueError(f"{path} is not a widemargin model file.")
        try:
            return _read(file)
        except (zipfile.BadZipFile, EOFError, zlib.error) as error:
            raise ValueError(f"The model file {path} is truncated or damaged: {error}.") from None
        except RecursionError:
            cause = f"it is nested deeper than the limit of {MAX_NESTING} levels"
        except (ImportError, MemoryError):
            raise
        except ValueError as error:
            cause = str(error).rstrip(".")
        except Exception as error:  # a wrong type can trip any constructor or check
            cause = f"{type(error).__name__}: {error}"
    raise ValueError(f"{path} is not a valid model file: {cause:.500}.")


def _read(file: IO[bytes]) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = {member.filename: member for member in archive.infolist()}
        if _TREE not in members:
            raise ValueError(f"it has no {_TREE}")
        unpacked = sum(member.file_size for member in members.values())
        _check_size(members[_TREE].file_size, unpacked)
        if unpacked > MAX_RATIO * os.fstat(file.fileno()).st_size:
            raise ValueError(f"its unpacked size is over {MAX_RATIO} times that of the file")
        if any(member.compress_type > zipfile.ZIP_DEFLATED for member in members.values()):
            raise ValueError("it is compressed by another method than deflate")
        with archive.open(members[_TREE]) as source:
            document = json.loads(source.read(members[_TREE].file_size))
        _check_header(document)

        def take_bytes(number: int) -> np.ndarray:
            member = members.pop(f"arrays/{number}", None)  # once, so that memory stays bounded
            if member is None:
                raise ValueError(f"array {number} is missing")
            raw = np.empty(member.file_size, np.uint8)
            with archive.open(member) as source:
                for start in range(0, len(raw), _CHUNK_BYTES):
                    chunk = np.frombuffer(source.read(_CHUNK_BYTES), np.uint8)
                    if len(chunk) != min(_CHUNK_BYTES, len(raw) - start):
                        raise EOFError(f"array {number} is cut short")
                    raw[start : start + _CHUNK_BYTES] = chunk
            return raw

        model = decode(document["model"], take_bytes)
    _check_whole(model)
    return model


def _check_whole(model: Any) -> None:
    if type(model) is Pipeline:
        check_pipeline(model)
    elif not is_public_estimator(model):
        raise ValueError("it holds no model of widemargin")
    check_is_fitted(model, msg="its model is not fitted")


def _check_header(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by widemargin")
    if document["version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"it has format version {document['version']}, from widemargin "
            f"{document.get('written_by')}, and this release reads up to {VERSION}: upgrade"
        )


def _check_size(tree_bytes: int, all_bytes: int) -> None:
    if tree_bytes > MAX_TREE_BYTES or all_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"the model's unpacked size is above the limit of {MAX_UNPACKED_BYTES >> 30} GiB, "
            f"or {MAX_TREE_BYTES >> 20} MiB without its arrays"
        )
