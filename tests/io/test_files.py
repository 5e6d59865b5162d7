"""Output appears whole or not at all: on a full disk, after Ctrl-C and after a kill."""

import errno
import io
import os
import subprocess
import sys

import numpy as np
import pytest

from widemargin import load, save
from widemargin.discriminant import MinimumDistanceClassifier
from widemargin.io import files, write_libsvm

X, Y = np.random.default_rng(0).normal(size=(40, 2000)), np.arange(40) % 2
MODEL = MinimumDistanceClassifier().fit(X, Y)
WRITERS = {
    "model": lambda path: save(MODEL, path),
    "data.gz": lambda path: write_libsvm(X, Y, path),
}

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and pipes")


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("room", [0, 100, 10_000])
def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch, name, room):
    class SmallDisk(io.FileIO):
        def write(self, data):
            if self.tell() + len(data) > room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data)

    monkeypatch.setattr(files, "open", lambda *how: io.BufferedWriter(SmallDisk(*how)), False)
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(OSError, match="space") as caught:
        WRITERS[name](tmp_path / name)
    assert caught.value.filename == str(tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_fault_at_the_last_moment_leaves_the_old_file(tmp_path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    (tmp_path / "model").write_bytes(b"old")
    with pytest.raises(type(fault)):
        save(MODEL, tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


SAVE_AND_STALL = """
import sys, zipfile, widemargin
write = zipfile.ZipFile.writestr
def stall(archive, *member):
    write(archive, *member)
    archive.fp.flush()
    print("half written", flush=True)
    sys.stdin.read()
zipfile.ZipFile.writestr = stall
widemargin.save(widemargin.load(sys.argv[1]), sys.argv[1])
"""


def test_a_kill_during_a_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    save(MODEL, path)
    old = path.read_bytes()
    command = [sys.executable, "-c", SAVE_AND_STALL, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as saver:
        assert saver.stdout.readline().strip() == b"half written"
        saver.kill()
    assert path.read_bytes() == old
    save(MinimumDistanceClassifier().fit(X[:, :3], Y), path)
    assert load(path).n_features_in_ == 3


@posix_only
def test_a_link_and_the_permissions_stay(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    save(MODEL, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert load(tmp_path / "real").n_features_in_ == 2000


@posix_only
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_libsvm([[2]], [1], tmp_path / "pipe")
        assert reader.read() == b"1 1:2\n"
