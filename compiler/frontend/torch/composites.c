// The names of torch that are written in Python, in models/library.
#include "frontend/python/packaged.h"
#include "frontend/torch/ops.h"

#include <string.h>

#define METHODS "flip roll tril triu cumsum unique outer addmm"

const Composite torch_composites[] = {
    {"torch", "_functions", METHODS " eye hstack meshgrid cosine_similarity"},
    {"torch", "_axes", "einsum"},
    {"torch.nn", "_containers", "ModuleDict ParameterList ParameterDict"},
    {"torch.nn", "_functions",
     "GLU Softmin CosineSimilarity LocalResponseNorm PixelShuffle PixelUnshuffle ChannelShuffle "
     "Unfold Embedding"},
    {"torch.nn", "_attention", "MultiheadAttention TransformerEncoderLayer TransformerEncoder"},
    {"torch.nn", "_recurrent", "RNN GRU LSTM RNNCell GRUCell LSTMCell"},
    {"torch.nn.functional", "_functions",
     "unfold normalize cosine_similarity glu softmin local_response_norm pixel_shuffle "
     "pixel_unshuffle channel_shuffle embedding"},
    {"torch.nn.functional", "_attention", "scaled_dot_product_attention"},
    {"einops", "_axes", "rearrange repeat reduce"},
    {"einops.layers.torch", "_axes", "Rearrange Reduce"},
    {"Tensor", "_functions", METHODS " unfold"},
    {NULL, NULL, NULL},
};

static Value call_composite(Python *py, const Call *call) {
    const char *name = call->native->row->name;
    Dict *functions = py_library(py, "_functions");
    Value function = *dict_find_name(py, functions, !strcmp(name, "unfold") ? "windows" : name);
    return py_call(py, function, py_spread(py, ARG(0), ARG(1)));
}

static void define_methods(Python *py, const char *names) {
    for (const char *at = names; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        NativeRow *row = NEW(py->arena, NativeRow);
        *row =
            (NativeRow){arena_strndup(py->arena, at, length), "*args, **kwargs", call_composite, 0};
        torch_define_ops(py, AS_METHOD, row, 1);
        at += length;
    }
}

// None if the tensor has no batch.
static Value batch_axis(Python *py, const Call *call) {
    const TensorData *tensor = tensor_argument(py, py_argument(call, "input"));
    return tensor->shape.batched ? INT_VALUE(tensor->batch_axis) : NONE;
}

void torch_install_composites(Python *py) {
    static const NativeRow helpers[] = {{"batch_axis", "input", batch_axis, 0}};
    PY_DEFINE(py, py_native_module(py, "_gradcc"), helpers, NATIVE_STRICT);
    for (const Composite *row = torch_composites; row->place; row++) {
        if (!strcmp(row->place, "Tensor"))
            define_methods(py, row->names);
        else
            py_lend(py, row->place, row->file, row->names);
    }
}
