"""Trains the MNIST CNN from Python, with ctypes alone, and reads one of its tensors.

gradcc emit models/mnist_cnn.py --library --name cnn -o cnn && make -C cnn
python3 docs/examples/train.py cnn/libcnn.so train-images-idx3-ubyte train-labels-idx1-ubyte
"""

import ctypes
import sys
from pathlib import Path


class Score(ctypes.Structure):
    _fields_ = (("loss", ctypes.c_double), ("accuracy", ctypes.c_double), ("lr", ctypes.c_double))


def main(library: str, image_file: str, label_file: str) -> None:
    cnn = ctypes.CDLL(str(Path(library).absolute()))
    cnn.cnn_error.restype = ctypes.c_char_p
    model = ctypes.c_void_p()

    def check(status: int) -> None:
        if status != 0:
            raise RuntimeError(cnn.cnn_error(model).decode())

    images, classes = Path(image_file).read_bytes()[16:], Path(label_file).read_bytes()[8:]
    labels = (ctypes.c_int32 * len(classes))(*classes)
    score, bias = Score(), (ctypes.c_float * 10)()
    try:
        check(cnn.cnn_create(ctypes.byref(model), None))
        check(
            cnn.cnn_train(model, images, labels, ctypes.c_int64(len(labels)), ctypes.byref(score))
        )
        check(cnn.cnn_get(model, b"fc2.bias", bias, ctypes.c_int64(len(bias))))
    finally:
        cnn.cnn_destroy(model)
    print(f"loss {score.loss:.6f}, accuracy {score.accuracy:.2%}")
    print("fc2.bias:", *(f"{value:.9g}" for value in bias))


if __name__ == "__main__":
    main(*sys.argv[1:])
