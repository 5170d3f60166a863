"""`emit --library`: its API against the training program, and the examples in docs/examples."""

import ctypes
import itertools
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

from case import IMPORTS, Case, Split, classifier, model_file, module
from compare import assert_same_bits
from program import Program, execute, read_tensors

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"
OK, BAD_ARGUMENT, PAST_SCHEDULE, DIVERGED, FILE_ERROR = 0, 1, 4, 5, 6
SHAPE = (3, 9, 8)


def structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


I64, INT, REAL = ctypes.c_int64, ctypes.c_int, ctypes.c_double
Options = structure(seed=ctypes.c_uint64, lr=REAL, train_samples=I64, epochs=INT, threads=INT)
Score = structure(loss=REAL, accuracy=REAL, lr=REAL)
Tensor = structure(
    name=ctypes.c_char_p, shape=ctypes.POINTER(I64), elements=I64, rank=INT, in_state_dict=INT
)


def emit(model, name, *flags, make=()):
    execute(os.environ["GRADCC"], "emit", model, "--library", "--name", name, "-o", name, *flags)
    assert execute("make", "-s", "-j2", "-C", name, *make).stderr == ""


class Model:
    """Passes tensors by address, whole numbers as int64_t, and structures by reference."""

    def __init__(self, library, wanted=OK, **changes):
        self.library, self.handle = library, ctypes.c_void_p()
        library.net_defaults.restype = Options
        library.net_tensor_at.restype = Tensor
        library.net_error.restype = ctypes.c_char_p
        options = library.net_defaults()
        for field, value in changes.items():
            setattr(options, field, value)
        assert library.net_create(ctypes.byref(self.handle), ctypes.byref(options)) == wanted

    def call(self, function, *arguments, wanted=OK):
        converters = {
            torch.Tensor: lambda tensor: ctypes.c_void_p(tensor.data_ptr()),
            int: I64,
            float: REAL,
            str: str.encode,
            Score: ctypes.byref,
        }
        converted = [converters.get(type(value), lambda same: same)(value) for value in arguments]
        assert getattr(self.library, f"net_{function}")(self.handle, *converted) == wanted, (
            self.error()
        )
        return self.error()

    def error(self):
        return self.library.net_error(self.handle).decode()

    def tensors(self, state_dict=True):
        found, index = {}, 0
        while (tensor := self.library.net_tensor_at(index)).name:
            index += 1
            if tensor.in_state_dict == state_dict:
                values = found[tensor.name.decode()] = torch.empty(tensor.shape[: tensor.rank])
                self.call("get", tensor.name, values, tensor.elements)
        return found

    def train_epoch(self, split):
        score = Score()
        self.call("train", split.images, split.labels.int(), len(split.labels), score)
        self.call("end_epoch", 0.0)
        return score


def test_the_api_gives_the_training_program_s_bits():
    layers = "nn.Conv2d(3, 5, 3), nn.BatchNorm2d(5), nn.ReLU(), nn.Dropout(0.2)"
    schedule = (
        "scheduler = optim.lr_scheduler.OneCycleLR(optimizer, lr, epochs * len(train_loader))"
    )
    source = model_file(classifier(SHAPE, layers), 5, "optim.Adam(model.parameters())", schedule)
    case = Case(source, SHAPE, 13)
    program = Program(case)
    run = program.train("--epochs", 2, "--seed", 3, "--lr", 0.02, "--threads", 2)
    emit("model.py", "net", "--input", "3x9x8", make=("OPENMP=1", "FILES=1"))
    library = ctypes.CDLL(os.path.abspath("net/libnet.so"))
    options = {"epochs": 2, "seed": 3, "lr": 0.02, "threads": 2, "train_samples": 13}

    # The second epoch is another model's, which is handed all that the first knows.
    first, second = Model(library, **options), Model(library, **options)
    first.train_epoch(case.train)
    progress = ctypes.create_string_buffer(7 * 8)
    first.call("get_progress", progress)
    second.call("set_progress", progress)
    first.call("save", "first.safetensors")
    second.call("load", "first.safetensors")
    for name, values in first.tensors(state_dict=False).items():
        second.call("set", name, values, values.numel())
    score = second.train_epoch(case.train)
    assert_same_bits(second.tensors(), run.weights())
    assert_same_bits(second.tensors(state_dict=False), run.optimizer_state())
    assert_same_bits(read_tensors("first.safetensors"), first.tensors())
    assert score.loss == pytest.approx(run.column("epoch", "train_loss")[1], rel=1e-10)
    assert score.lr == pytest.approx(run.column("step", "lr")[-1], rel=1e-10)

    images, labels = case.test.images, case.test.labels.int()
    wanted = program.evaluate("--weights", run.folder / "model.safetensors", "--threads", 2)
    outputs = torch.full((12, 7), 9.0)
    second.call("predict", images, 11, outputs)
    assert outputs[:11].equal(wanted["outputs"]) and outputs[11].eq(9).all()
    second.call("evaluate", images, labels, 11, score)
    assert (score.loss, score.accuracy) == pytest.approx((wanted["loss"], wanted["accuracy"]))

    before, bad = second.tensors(), labels.clone()
    bad[4] = 7
    Path("torn").write_bytes(Path("first.safetensors").read_bytes()[:-1])
    for status, text, *call in [
        (PAST_SCHEDULE, "ends after 6 batches", "train", images, labels, 5, None),
        (BAD_ARGUMENT, "sample 4 has the label 7", "train", images, bad, 5, None),
        (BAD_ARGUMENT, "needs labels", "evaluate", images, None, 5, None),
        (BAD_ARGUMENT, "net_train needs samples && count > 0", "train", images, labels, 0, None),
        (BAD_ARGUMENT, "no tensor named nothing", "get", "nothing", outputs, 1),
        (BAD_ARGUMENT, "0.bias has 5 elements, not 4", "set", "0.bias", outputs, 4),
        (FILE_ERROR, "torn", "load", "torn"),
        (FILE_ERROR, "cannot write no/folder", "save", "no/folder"),
    ]:
        assert text in second.call(*call, wanted=status)
    assert_same_bits(second.tensors(), before)

    first.call("set", "0.bias", torch.full((5,), torch.nan), 5)
    first.call("train", images, labels, 5, None, wanted=DIVERGED)
    untold = Model(library)
    assert "train_samples" in untold.call("train", images, labels, 5, None, wanted=BAD_ARGUMENT)
    unmade = Model(library, BAD_ARGUMENT, lr=-1.0)
    assert "lr can't be -1" in unmade.call("predict", images, 1, outputs, wanted=BAD_ARGUMENT)
    for model in (first, second, untold, unmade):
        library.net_destroy(model.handle)


def test_weights_are_packed_again_after_anything_that_changes_them():
    layers = "nn.Conv2d(3, 5, 3).requires_grad_(False), nn.Conv2d(5, 4, 3)"
    source = model_file(classifier(SHAPE, layers), 5, "optim.SGD(model.parameters(), lr)")
    case = Case(source, SHAPE, 5)
    Path("model.py").write_text(source)
    emit("model.py", "net", "--input", "3x9x8", make=("FILES=1",))
    library = ctypes.CDLL(os.path.abspath("net/libnet.so"))
    images, labels = case.train.images, case.train.labels.int()

    def predict(model):
        outputs = torch.empty(5, 7)
        model.call("predict", images, 5, outputs)
        return {"outputs": outputs}

    def train(model):
        model.call("train", images, labels, 5, None)
        return model.tensors()

    def set_frozen(model):
        model.call("set", "0.weight", torch.randn(135) / 5, 135)

    def load(model):
        model.call("load", "start.safetensors")

    used = Model(library)
    used.call("save", "start.safetensors")
    changes = [set_frozen, load, train, predict]
    for change, action in itertools.product(changes, [predict, train]):
        action(used)
        change(used)
        used.call("save", "now.safetensors")
        fresh = Model(library)
        fresh.call("load", "now.safetensors")
        assert_same_bits(action(used), action(fresh))
        library.net_destroy(fresh.handle)
    library.net_destroy(used.handle)


@pytest.mark.exhaustive
def test_a_regression_model_carries_the_weights_that_its_file_loads():
    weights = {"fc.weight": torch.tensor([[1.0, 2, 3]]), "fc.bias": torch.tensor([0.5])}
    torch.save(weights, "start.pt")
    lines = [
        IMPORTS + module("self.fc = nn.Linear(3, 1)", "return self.fc(x).squeeze(1)"),
        "model.load_state_dict(torch.load('start.pt'))",
        "criterion = nn.MSELoss()",
        "optimizer = optim.SGD(model.parameters(), lr=0.25)",
    ]
    Path("model.py").write_text("\n".join(lines))
    emit("model.py", "net", "--input", 3)
    model = Model(ctypes.CDLL(os.path.abspath("net/libnet.so")))
    assert_same_bits(model.tensors(), weights)
    score = Score()
    model.call("train", torch.tensor([[1.0, 0, -1]]), torch.tensor([0.5]), 1, score)
    assert (score.loss, score.accuracy) == (4, 2)
    assert model.tensors()["fc.weight"].tolist() == [[2, 2, 2]]


def write_stripes(count):
    """Pictures in which the bright row is the class. Returns the two files."""
    labels = torch.arange(count) % 10
    images = torch.zeros(count, 28, 28, 1, dtype=torch.uint8)
    images[torch.arange(count), 2 * labels + 4] = 255
    Split(images, labels).write(Path("stripes"))
    return "stripes-images-idx3-ubyte", "stripes-labels-idx1-ubyte"


def losses(output):
    return [float(loss) for loss in re.findall(r"loss ([\d.]+)", output)]


def build_c_example(name, *flags, compiler="cc", make=(), link=()):
    Path(name).mkdir()
    os.chdir(name)
    emit(ROOT / "models/mnist_cnn.py", "cnn", "--set", "batch_size=10", *flags, make=make)
    strict = ("-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror")
    execute(compiler, *strict, "-Icnn/include", EXAMPLES / "train.c", "cnn/libcnn.a", "-lm", *link)
    os.chdir("..")
    return f"{name}/a.out"


def test_the_c_and_python_examples_train_the_cnn_on_libc_and_libm_alone():
    example = build_c_example("host")
    output = execute(example, *write_stripes(105)).stdout
    assert len(losses(output)) == 11 and losses(output)[-1] < losses(output)[0] / 2
    assert output.endswith("starts with a 0\n")
    needed = re.findall(r"NEEDED\s+(\w+)", execute("objdump", "-p", "host/cnn/libcnn.so").stdout)
    assert set(needed) <= {"libc", "libm"}

    symbols = re.findall(
        r"(\w+)\.o:\w* +(\w) (\S+)", execute("nm", "-A", "host/cnn/libcnn.a").stdout
    )
    assert [name for _, kind, name in symbols if kind in "TDRBC" and name[:4] != "cnn_"] == []
    assert [name for _, kind, name in symbols if kind in "BbC"] == []
    used = {(file, name) for file, kind, name in symbols if kind == "U"}
    forbidden = r"_?exit|abort|std(out|err)|f?puts|v?f?printf|write|__assert_fail"
    assert [name for _, name in used if re.fullmatch(forbidden, name)] == []
    allocating = {file for file, name in used if re.search("alloc|mmap", name)}
    assert allocating <= {"library", "context", "random"}  # which only create reaches

    library = "host/cnn/libcnn.so"
    output = execute(sys.executable, EXAMPLES / "train.py", library, *write_stripes(200)).stdout
    assert losses(output)[0] < 2.25 and len(output.split("fc2.bias:")[1].split()) == 10


@pytest.mark.exhaustive
def test_the_c_example_trains_the_cnn_on_aarch64():
    example, cross = build_c_example("host"), "aarch64-linux-gnu-gcc"
    emulated = build_c_example(
        "arm", "--cpu", "aarch64", compiler=cross, make=[f"CC={cross}"], link=["-static"]
    )
    files = write_stripes(63)
    found = losses(execute("qemu-aarch64", emulated, *files).stdout)
    assert found == pytest.approx(losses(execute(example, *files).stdout), 1e-2)
    assert len(found) == 7 and found[-1] < 0.75 * found[0]


def test_cmake_builds_two_models_into_a_c_plus_plus_program_and_follows_edits():
    for folder in ("docs/examples", "models"):
        shutil.copytree(ROOT / folder, folder)
    package = ROOT / "compiler/driver/package"
    found = (f"-Dgradcc_DIR={package}", f"-DGRADCC_EXECUTABLE={os.environ['GRADCC']}")
    execute("cmake", "-S", "docs/examples", "-B", "build", "-DCMAKE_C_FLAGS=-ffast-math", *found)
    execute("cmake", "--build", "build", "-j2")
    assert execute("build/two_models").stdout == "accuracy: mlp 1, linear 1\n"
    assert len(read_tensors("mlp.safetensors")) == 4

    model = Path("models/fashion_linear.py")
    model.write_text(model.read_text().replace("batch_size = 64", "batch_size = 61"))
    execute("cmake", "--build", "build", "--target", "cmake_check_build_system")
    assert "LINEAR_BATCH = 61" in Path("build/gradcc/linear/source/include/linear.h").read_text()


def test_names_come_from_the_file_or_are_refused():
    shutil.copy(ROOT / "models/mnist_mlp.py", "my instance-2.py")
    shutil.copy(ROOT / "models/mnist_mlp.py", "2nd.py")
    command = (os.environ["GRADCC"], "emit", "--library", "-o", "out")
    execute(*command, "my instance-2.py")
    header = Path("out/include/my_instance_2.h").read_text()
    assert "my_instance_2_status my_instance_2_create(" in header and "MY_INSTANCE_2_OK" in header
    for words, text in [
        (["2nd.py"], "give --name"),
        (["2nd.py", "--name", "a;b"], "give --name"),
        (["2nd.py", "--name", "gc"], "give --name"),
        (["2nd.py", "--name", "a", "--target", "cuda"], "needs --target cpu"),
    ]:
        assert text in execute(*command, *words, status=1).stderr
