// The names of torch that are written in Python, in models/library.
#include "frontend/python/packaged.h"
#include "frontend/torch/ops.h"

#include <string.h>

#define METHODS "flip roll tril triu cumsum diff unique outer addmm"
#define ALGEBRA "sinh cosh tan logit logaddexp fmod baddbmm rot90 fliplr diag swapdims moveaxis"

const Composite torch_composites[] = {
    {"torch", "_functions", METHODS " eye hstack meshgrid cosine_similarity finfo"},
    {"torch", "_algebra", ALGEBRA " var_mean std_mean cdist"},
    {"torch.nn", "_algebra", "LPPool2d AvgPool3d PairwiseDistance"},
    {"torch.nn.functional", "_algebra", "lp_pool2d avg_pool3d pairwise_distance"},
    {"torch", "_axes", "einsum"},
    {"torch.nn", "_containers", "ModuleDict ParameterList ParameterDict"},
    {"torch.nn", "_functions",
     "GLU Softmin CosineSimilarity LocalResponseNorm PixelShuffle PixelUnshuffle ChannelShuffle "
     "Unfold Embedding Softmax2d Bilinear"},
    {"torch.nn", "_unpool", "MaxUnpool2d"},
    {"torch.nn.functional", "_unpool", "max_unpool2d"},
    {"torch.autograd", "_autograd", "Function"},
    {"torch.nn", "_attention", "MultiheadAttention TransformerEncoderLayer TransformerEncoder"},
    {"torch.nn", "_recurrent", "RNN GRU LSTM RNNCell GRUCell LSTMCell"},
    {"torch.nn.functional", "_functions",
     "unfold normalize cosine_similarity glu softmin local_response_norm pixel_shuffle "
     "pixel_unshuffle channel_shuffle embedding"},
    {"torch.nn.functional", "_attention", "scaled_dot_product_attention"},
    {"einops", "_axes", "rearrange repeat reduce"},
    {"einops.layers.torch", "_axes", "Rearrange Reduce"},
    {"Tensor", "_functions", METHODS " unfold"},
    {"Tensor", "_algebra", ALGEBRA},
    {NULL, NULL, NULL},
};

static Value call_composite(Python *py, const Call *call) {
    const char *name = call->native->row->name;
    Dict *functions = py_library(py, torch_composites[VARIANT].file);
    Value function = *dict_find_name(py, functions, !strcmp(name, "unfold") ? "windows" : name);
    return py_call(py, function, py_spread(py, ARG(0), ARG(1)));
}

static void define_methods(Python *py, int composite) {
    for (const char *at = torch_composites[composite].names; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        NativeRow *row = NEW(py->arena, NativeRow);
        *row = (NativeRow){arena_strndup(py->arena, at, length), "*args, **kwargs", call_composite,
                           composite};
        torch_define_ops(py, AS_METHOD, row, 1);
        at += length;
    }
}

// None if the tensor has no batch.
static Value batch_axis(Python *py, const Call *call) {
    const TensorData *tensor = tensor_argument(py, py_argument(call, "input"));
    return tensor->shape.batched ? INT_VALUE(tensor->batch_axis) : NONE;
}

typedef enum { APART, SCALED, ENTANGLED } Dependence;

static Dependence dependence_of(const Node *node, const Dependence *of) {
    Dependence on[MAX_OPERANDS] = {APART};
    int count = 0;
    for (int i = 0; i < node->operand_count; i++) {
        on[i] = of[node->operands[i]->id];
        count += on[i] != APART;
        if (on[i] == ENTANGLED ||
            (on[i] == SCALED && !shape_equal(node->operands[i]->shape, node->shape)))
            return ENTANGLED;
    }
    double other = 0;
    switch (count ? node->op : OP_COUNT) {
    case OP_COUNT:
        return APART;
    case OP_COPY:
    case OP_DETACH:
    case OP_NEG:
        return SCALED;
    case OP_MUL:
    case OP_DIV:
        return count == 1 && (node->op == OP_MUL || on[0]) ? SCALED : ENTANGLED;
    case OP_ADD:
    case OP_SUB:
        return count == 2 ? SCALED : ENTANGLED;
    case OP_SELECT:
        return !on[0] && (count == 2 ||
                          (constant_fill(node->operands[on[1] ? 2 : 1], &other) && other == 0))
                   ? SCALED
                   : ENTANGLED;
    default:
        return ENTANGLED;
    }
}

// What each result of a function of a gradient multiplies its elements by. A result of None stays
// None, and one that does anything else becomes False.
static Value gradient_factors(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    // Not a constant, which the function's operations could fold.
    Node *one = build_constant(step.graph, 1);
    Node *probe =
        build_select(step.graph, build_binary(step.graph, OP_EQUAL, step.x, step.x), one, one);
    int first = probe->id;
    Value factors = py_known(py, PY_CALL(py, ARG(1), step_result(&step, probe, false)));
    if (factors.kind != VALUE_LIST)
        py_refuse(py, "the gradients must be a list, not %s", py_describe(py, factors));
    for (int at = 0; at < factors.list->values.count; at++) {
        Value factor = py_known(py, factors.list->values.items[at]);
        if (is_none(factor))
            continue;
        const Node *result =
            tensor_node(py, tensor_argument(py, (Argument){"a gradient", factor, py->at.span}));
        Dependence *of = NEW_ARRAY(py->arena, Dependence, step.graph->nodes.count);
        of[first] = SCALED;
        for (int id = first + 1; id <= result->id; id++)
            of[id] = dependence_of(step.graph->nodes.items[id], of);
        if (of[result->id] != SCALED)
            factors.list->values.items[at] = BOOL_VALUE(false);
    }
    return factors;
}

// torch.nn.modules and its parts hold the same classes.
static void define_other_homes(Python *py) {
    static const char *const homes[] = {
        "",      ".module",        ".activation", ".batchnorm",    ".container",
        ".conv", ".dropout",       ".flatten",    ".instancenorm", ".linear",
        ".loss", ".normalization", ".padding",    ".pooling",      ".upsampling"};
    const Dict *layers = py_native_module(py, "torch.nn");
    for (int at = 0; at < COUNT_OF(homes); at++) {
        Dict *names =
            py_native_module(py, arena_printf(py->arena, "torch.nn.modules%s", homes[at]));
        FOR_EACH_ENTRY(entry, layers)
        if (entry.value.kind == VALUE_CLASS)
            dict_set(py, names, entry.key, entry.value);
    }
}

void torch_install_composites(Python *py) {
    static const NativeRow helpers[] = {
        {"batch_axis", "input", batch_axis, 0},
        {"gradient_factors", "input, function", gradient_factors, 0},
    };
    define_other_homes(py);
    py_lend(py, "torch.nn.modules.loss", "_functions", "_Loss _WeightedLoss");
    PY_DEFINE(py, py_native_module(py, "_gradcc"), helpers, NATIVE_STRICT);
    for (const Composite *row = torch_composites; row->place; row++) {
        if (!strcmp(row->place, "Tensor"))
            define_methods(py, (int)(row - torch_composites));
        else
            py_lend(py, row->place, row->file, row->names);
    }
}
