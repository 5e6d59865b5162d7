"""Our three programs against LIBSVM's own."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from programs import assert_same_text, numbers, output_of, write_wine_files

from widemargin import io
from widemargin.io import libsvm_text

needs_libsvm = pytest.mark.skipif(
    not shutil.which("svm-train"), reason="LIBSVM's programs (Debian's libsvm-tools) are missing"
)


@pytest.fixture(autouse=True)
def data(run):
    write_wine_files()


FORMULATIONS = [
    ("-s 0 -c 2", "two"),
    ("-s 0 -w5 3 -w-3 0.5 -w5 2", "four"),
    ("-s 1 -n 0.3", "four"),
    ("-s 2 -n 0.3", "two"),
    ("-s 3 -p 0.05", "amount"),
    ("-s 4 -n 0.4", "amount"),
]
KERNELS = ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.02 -r -0.1", "-t 4"]


@needs_libsvm
@pytest.mark.parametrize("probability", [0, 1])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("flags", "name"), FORMULATIONS)
def test_each_side_predicts_alike_from_either_model(run, flags, name, kernel, probability):
    name += ".k" * (kernel == "-t 4")
    b = f"-b {probability if '-s 2' not in flags else 0}"  # older LIBSVMs have none for one class
    run(f"svm-train {flags} {kernel} {b} {name} ours")
    output_of(f"svm-train {flags} {kernel} {b} {name} theirs")
    for model in ("ours", "theirs"):
        printed = run(f"svm-predict {b} {name}.t {model} a").stdout
        assert_same_text(printed, output_of(f"svm-predict {b} {name}.t {model} b"), rtol=1e-5)
        assert_same_text(Path("a").read_text(), Path("b").read_text(), atol=1e-6)


@needs_libsvm
@pytest.mark.parametrize("kernel", ["-t 1 -d 2 -r 1", "-t 2"])
@pytest.mark.parametrize(("flags", "name"), FORMULATIONS)
def test_the_log_and_the_model_are_libsvms(run, flags, name, kernel):
    def results(log):
        return "\n".join(re.findall(r"^(?:nu|C|epsilon|obj|nSV|Total nSV) = .*", log, re.M))

    line = f"svm-train -e 1e-6 {flags} {kernel} {name}"
    assert_same_text(
        results(run(line).stdout), results(output_of(f"{line} theirs")), rtol=1e-3, atol=1e-3
    )
    ours, theirs = (
        Path(path).read_text().replace(" \n", "\n") for path in (f"{name}.model", "theirs")
    )
    assert_same_text(ours, theirs, rtol=2e-3, atol=2e-3)


@needs_libsvm
@pytest.mark.parametrize("name", ["two", "four"])
def test_python_reads_libsvms_model(name):
    output_of(f"svm-train -b 1 {name} model")
    output_of(f"svm-predict -b 1 {name} model out")
    header, *lines = Path("out").read_text().splitlines()
    expected = np.loadtxt(lines)[:, 1:][:, numbers(header).argsort()]
    found = io.read_libsvm_model("model").predict_proba(io.read_libsvm(name)[0])
    np.testing.assert_allclose(found, expected, atol=0.005)


@needs_libsvm
@pytest.mark.parametrize(("flags", "name"), [("", "four"), ("-t 4", "two.k"), ("-s 3", "amount")])
def test_leave_one_out_prints_libsvms_lines(run, flags, name):
    Path("few").write_text("".join(Path(name).read_text().splitlines(keepends=True)[:25]))
    line = f"svm-train -q -e 1e-6 -v 25 {flags} few"
    assert_same_text(run(line).stdout, output_of(line), rtol=1e-3)
    assert not Path("few.model").exists()


@needs_libsvm
def test_one_class_of_data_still_trains(run):
    Path("same").write_text("3 1:1\n3 1:2\n")
    assert "only one class" in run("svm-train same ours").stderr
    output_of("svm-train same theirs")
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert "100% (2/2)" in run("svm-predict same theirs out").stdout


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0.75 -y 0 1"])
def test_scaling_is_libsvms_byte_for_byte(run, flags):
    Path("odd").write_text("1 1:5 2:1 4:1e-9 9:0\n-2.5 1:5 3:-7 4:1234565\n0.1 1:5 2:0.5078125\n")
    Path("odd.t").write_text("7 0:3 2:9 7:1\n1 0:1 4:-2\n2\n")
    for name in ("amount", "odd"):
        ours = run(f"svm-scale {flags} -s ours {name}").stdout_bytes
        assert ours.decode() == output_of(f"svm-scale {flags} -s theirs {name}")
        assert Path("ours").read_bytes() == Path("theirs").read_bytes()
        line = f"svm-scale -l 0.5 -r ours {name}.t"
        assert run(line).stdout == output_of(line)


def test_the_objective_is_printed_for_an_indefinite_kernel(run):
    log = run("svm-train -t 3 -g 1 -r 1 two model").stdout
    model = io.read_libsvm_model("model")
    vectors, beta = model.support_vectors_.toarray(), model.dual_coef_.toarray()[0]
    expected = beta @ np.tanh(vectors @ vectors.T + 1) @ beta / 2 - np.abs(beta).sum()
    assert numbers(log.split("obj = ")[1])[0] == pytest.approx(expected)


def test_the_laplace_scale_is_the_held_out_error(run):
    assert "sigma= " in run("svm-train -s 3 -b 1 amount model").stdout
    sigma = numbers(run("svm-predict -b 1 amount.t model out").stdout.split("sigma=")[1])[0]
    error = np.abs(np.loadtxt("out") - io.read_libsvm("amount.t")[1]).mean()
    assert 0.6 * error < sigma < 1.6 * error


def test_density_marks_split_the_training_rows_evenly(run):
    run("svm-train -s 2 -b 1 two model")
    run("svm-predict -b 1 two model out")
    assert Path("out").read_text().startswith("label normal outlier\n")
    label, normal, outlier = np.loadtxt("out", skiprows=1).T
    np.testing.assert_allclose(normal + outlier, 1)
    levels, counts = np.unique(normal, return_counts=True)
    assert levels.tolist() == [0.001, *np.arange(1, 10) / 10, 0.999]
    assert counts.max() < 30
    assert normal[label == 1].min() == normal[label == -1].max() == 0.5


def test_later_blocks_may_be_wider(run, monkeypatch):
    run("svm-train -s 3 amount model")
    Path("both").write_text(Path("amount").read_text() + Path("amount.t").read_text())
    run("svm-predict both model whole")
    monkeypatch.setattr(libsvm_text, "BLOCK_BYTES", 3000)
    run("svm-predict both model blocks")
    np.testing.assert_allclose(np.loadtxt("blocks"), np.loadtxt("whole"), atol=1e-12)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("svm-train", "Usage"),
        ("svm-train -z 1 two", "Unknown option: -z"),
        ("svm-train -c ten two", "-c needs a number"),
        ("svm-train -c", "Usage"),
        ("svm-train -s 5 two", "'-s'"),
        ("svm-train -v 1 two", "'-v'"),
        ("svm-train -c 0 two", "'C'"),
        ("svm-train -s 1 -n 0.9 two", "infeasible"),
        ("svm-train -t 4 two", "0:serial"),
        ("svm-train amount", "use regression"),
        ("svm-train absent", "No such file"),
        ("svm-train bad", "Wrong input format at line 2"),
        ("svm-train two two", "would overwrite"),
        ("svm-predict two model", "Usage"),
        ("svm-predict -b 1 two model out", "does not support probability"),
        ("svm-predict bad model out", "Wrong input format at line 2"),
        ("svm-predict two two out", "not a valid LIBSVM model"),
        ("svm-predict two model ./model", "would overwrite"),
        ("svm-scale -l 1 two", "inconsistent lower/upper"),
        ("svm-scale -s a -r b two", "simultaneously"),
        ("svm-scale -s two two", "would overwrite"),
        ("svm-scale -r model two", "not a range file"),
        ("svm-scale -r ranges two", "line 3: '1 0' is not `index minimum maximum`"),
    ],
)
def test_a_mistake_exits_with_1_and_changes_no_file(run, line, message):
    run("svm-train two model")
    Path("bad").write_text("1 1:1\n-1 2:1 1:1\n")
    Path("ranges").write_text("x\n-1 1\n1 0")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, code=1).output
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_probabilities_of_a_single_label(run):
    Path("lone").write_text("1 1:0.5\n1 1:2\n")
    run("svm-train -b 1 lone model")
    run("svm-predict -b 1 lone model out")
    assert Path("out").read_text() == "labels 1\n1 1\n1 1\n"
    run("svm-train lone model")
    run("svm-predict -b 1 lone model out", code=1)


def test_a_space_may_follow_the_colon(run):
    Path("spaced").write_text("1 1: 0.5 2:\t3\n-1 1:  -1\n")
    assert io.read_libsvm("spaced")[0].toarray().tolist() == [[0.5, 3], [-1, 0]]
    for text in ("1 1: 2:3\n", "1 1: \n", "1 1: 1e999\n"):
        Path("spaced").write_text(text)
        assert "'1:'" in run("svm-train spaced model", code=1).stderr


def test_what_follows_the_files_is_ignored(run):
    assert "ignored: -q" in run("svm-train two model -q").stderr
    assert "Accuracy" in run("svm-predict two model out -q").stdout


@pytest.mark.parametrize("flags", ["", "-b 1"])
def test_a_class_of_weight_zero_is_never_predicted(run, flags):
    Path("data").write_text("1 1:1\n1 1:2\n-1 1:3\n-1 1:4\n")
    run(f"svm-train {flags} -w1 0 data model")
    run(f"svm-predict {flags} data model out")
    assert np.loadtxt("out", skiprows=int(bool(flags)), ndmin=2)[:, 0].tolist() == [-1] * 4


def test_scaling_reads_its_bounds_in_double_precision(run):
    Path("data").write_text("1 1:1\n3 1:2\n")
    found = run("svm-scale -y 0.1 0.9 data").stdout
    assert found == "0.10000000000000001 1:-1 \n0.90000000000000002 1:1 \n"
