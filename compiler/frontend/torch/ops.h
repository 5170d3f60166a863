// What the files that define tensor operations share. Values keep PyTorch's order of axes; the
// IR's channels-last ops are wrapped in permutes, which the layout pass cancels.
#ifndef GRADCC_FRONTEND_TORCH_OPS_H
#define GRADCC_FRONTEND_TORCH_OPS_H

#include "frontend/torch/torch.h"

// A tensor's sizes as the file sees them. Unlike a node's, its batch may be any axis.
typedef struct {
    int rank;
    int64_t dims[MAX_RANK];
    int64_t fold; // the rows that each sample has along the batch's axis, if several; else 0
} Sizes;
enum { BATCH_SIZE = 0, MAX_TENSOR_RANK = MAX_RANK - 1 };

// ---- storage.c: aliasing

// How a view's elements come from those of `base`.
typedef struct Derivation {
    TensorData base;
    Node recipe; // a permute, a slice or an expanding copy, with no operand
    int64_t strides[MAX_RANK];
    Node *seen; // the base's value when the view's was last made
} Derivation;

TensorData tensor_holding(Python *py, Node *node);
// The storage whose present values this node reads, outside a trace; or null.
const Storage *storage_read_by(Python *py, const Node *node);
// The storage that a view comes from in the end.
Storage *tensor_root(const TensorData *tensor);
void tensor_write(Python *py, TensorData *tensor, Node *value);
// Runs a native that changes its first argument. Where gradcc cannot follow the change, a tensor
// outside the model becomes unknown.
Value tensor_change(Python *py, const Call *call, Value (*change)(Python *, const Call *));
// An unknown that stands for a tensor's numbers.
Value tensor_unknown(Python *py, const char *format, ...) PRINTF_LIKE(2, 3);
// An unknown that torch.cat passes over.
Value tensor_empty(Python *py);
bool tensor_is_empty(Value value);

// ---- views.c: axes here are those that the file sees

int tensor_rank(const TensorData *tensor);
Sizes tensor_sizes(const TensorData *tensor);
int sizes_batch_axis(Sizes sizes); // -1 if there is none
Shape sizes_shape(Python *py, Sizes sizes);
Sizes sizes_insert(Python *py, Sizes sizes, int axis, int64_t size);
Sizes sizes_remove(Sizes sizes, int axis);
Sizes sizes_with_rank(Sizes sizes, int rank);
// False if sizes clash. The result may then still have the batch twice, or against a fixed size.
bool sizes_broadcast(Sizes a, Sizes b, Sizes *result, bool *mixes);
const char *sizes_text(Python *py, Sizes sizes);
// Puts the batch where `sizes` has it.
void tensor_place_batch(TensorData *tensor, Sizes sizes);
// Which of its node's axes this is.
int tensor_node_axis(const TensorData *tensor, int axis);
// Its value in a shape that broadcasts to the node of a tensor of these sizes.
Node *tensor_node_for(Python *py, TensorData *tensor, Sizes sizes);
bool tensor_is_contiguous(const TensorData *tensor);

// A copy where PyTorch's strides would not allow a view.
TensorData view_reshape(Python *py, TensorData tensor, Sizes sizes);
TensorData view_permute(Python *py, TensorData tensor, const int *order);
TensorData view_transpose(Python *py, TensorData tensor, int a, int b);
TensorData view_slice(Python *py, TensorData tensor, int axis, int64_t start, int64_t step,
                      int64_t length);
TensorData view_expand(Python *py, TensorData tensor, Sizes sizes);

// ---- nodes.c: small compositions of the IR's ops

// The order of axes that moves one of them.
void axis_order(int *order, int rank, int from, int to);
Node *move_axis(Graph *graph, Node *x, int from, int to);
Node *build_filled(Graph *graph, Shape shape, double value);
Node *build_scaled(Graph *graph, Node *x, double factor);
// A condition as ones and zeros, and the reverse.
Node *build_indicator(Graph *graph, Node *condition);
Node *build_choice(Graph *graph, Node *test, Node *then, Node *otherwise);
// Adds a last axis of `classes`.
Node *build_one_hot(Graph *graph, Node *index, int64_t classes);
Node *build_join(Graph *graph, Node *const *parts, int count, int axis);
Node *build_pick(Graph *graph, Node *x, int axis, const int64_t *indices, int64_t count);
// Each element along the axis, that many times in a row.
Node *build_repeat(Graph *graph, Node *x, int axis, int64_t times);
// `weights` is [outputs, the axis's length].
Node *build_mix(Graph *graph, Node *x, int axis, const float *weights, int64_t outputs);
// The first greatest along an axis, which stays as size 1.
Node *build_greatest(Graph *graph, Node *x, int axis);

// ---- constant.c

// Its elements, if the compiler can tell them; else null.
const float *constant_values(Python *py, Node *node);
// Likewise, counting as known the weights that are just as a file gave them.
const float *constant_values_of_loaded(Python *py, Node *node);
// True if all its elements are one known number.
bool constant_fill(const Node *node, double *value);
// Room for a table whose size the file chose.
float *constant_table(Python *py, int64_t count);

// ---- step.c: one call of a layer or function

typedef struct {
    Python *py;
    const Call *call;
    Graph *graph;
    Origin *origin;
    Value module;     // None for a function
    const char *name; // for messages
    Value input;
    TensorData *tensor; // the input's
    Node *x;            // the input's value
    int64_t parameters;
    TensorKind reduced; // how an operand was reduced over the batch, if one was
    Element element;    // the result's
} Step;

// One native serves a layer's forward, the function and the method: its input is the parameter
// "input", and step_option reads a layer's attribute or else the call's argument.
Step step_begin(Python *py, const Call *call);
// For an operation that takes the batch on any axis.
Step step_begin_on(Python *py, const Call *call, Argument input);
Step step_begin_anywhere(Python *py, const Call *call);
Argument step_option(const Step *step, const char *name);
Node *step_operand(Step *step, Argument tensor);
Node *step_weight(Step *step, const char *name, int rank);
// The result's batch lies where the input's does.
Value step_result(Step *step, Node *result, bool in_place);
Value step_result_as(Step *step, Node *result, Sizes sizes);
Value step_view(Step *step, TensorData view);
// With a note that traces the input's shape.
Failure *step_failure(const Step *step, const char *format, ...) PRINTF_LIKE(2, 3);
// Adds where the layer's `option` is given, and how to fix it, and throws.
_Noreturn void step_fail(const Step *step, Failure *failure, const char *option, const char *format,
                         ...) PRINTF_LIKE(4, 5);
_Noreturn void step_refuse_mixing(const Step *step, const char *option, const char *fix);
// Names the size to change: a layer's argument, or else the weight.
_Noreturn void step_suggest_size(const Step *step, Failure *failure, const char *prefix,
                                 const char *option, int64_t size);
const char *step_input_text(const Step *step);
int step_axis(const Step *step, Argument axis, int rank);
// An axis of the input other than the batch.
int step_sample_axis(const Step *step, Argument axis);
// `dim`, or NumPy's name for it.
Argument step_dim(const Step *step);
void step_require_samples(const Step *step);
Sizes step_broadcast(const Step *step, Sizes sizes, const TensorData *other, Sizes other_sizes);

// ---- formula.c

typedef struct {
    const char *name;
    Node *node; // null to stand for `value`
    Value value;
} Term;

// `text` is a Python expression over the terms, the step's options, and formula.c's functions.
Node *formula_build(Step *step, const char *text, const Term *terms, int count);
#define FORMULA(step, text, ...)                                                                   \
    formula_build(step, text, (Term[]){__VA_ARGS__}, COUNT_OF(((Term[]){__VA_ARGS__})))
#define TERM(label, built) ((Term){.name = (label), .node = (built)})

// ---- windows.c: what convolutions and pools share. One axis is taken as two, of height 1.

void window_option(Python *py, Argument argument, int axes, int least, int pair[2]);
// The input as [N,H,W,C]. A pool may also be given one channel with no axis for it.
Node *step_images(const Step *step, int axes, bool is_pool);
Value step_images_result(Step *step, Node *images, int axes);
void step_require_room(const Step *step, const Node *images, Window window);

// ---- pool.c

Node *step_adaptive_average(const Step *step, Node *images, const int size[2]);

// ---- init.c

Value tensor_fill(Python *py, Value tensor, InitStep step);
// Makes `value` a stored tensor's first value.
void tensor_initialise(Python *py, Storage *storage, Node *value);
// Makes its elements outlive the step, as a parameter or a buffer.
TensorData tensor_store(Python *py, TensorData tensor, TensorKind kind);
// As Linear and Conv2d do. `bias` may be None.
void torch_default_init(Python *py, Value weight, Value bias);

// ---- layers.c

typedef struct {
    NativeRow constructor, forward; // the constructor's row has the class's name
} LayerRow;
#define LAYER(name, parameters, init, op, variant)                                                 \
    {                                                                                              \
        {name, "self, " parameters, init, variant}, {                                              \
            "forward", "self, input", op, variant                                                  \
        }                                                                                          \
    }
#define DEFINE_LAYERS(py, base, rows) torch_define_layers(py, base, rows, COUNT_OF(rows))
void torch_define_layers(Python *py, Class *base, const LayerRow *rows, int count);
// A base class with reset_parameters, in the module torch.nn.modules.`place`.
Class *layer_base(Python *py, const char *place, const char *name, const NativeRow *reset);
Class *layer_class(Python *py, const char *name);
Value layer_init(Python *py, const Call *call);
int64_t layer_size(Python *py, const Call *call, const char *name);
Value layer_add(Python *py, Value layer, const char *name, bool present, Shape shape,
                TensorKind kind);
// A lazy layer's tensors get their size, and their values, from its first input.
Value layer_add_weights(Python *py, const Call *call, Shape weight, int64_t outputs, bool is_lazy);
Value layer_reset(Python *py, Value layer, bool is_lazy);
Value layer_reset_weights(Python *py, const Call *call);
// If the layer is still lazy, sets `attribute` to `inputs` and that axis of its tensors to `size`.
void layer_materialise(const Step *step, const char *attribute, int64_t inputs, int axis,
                       int64_t size);
Node *step_add_bias(Step *step, Node *y); // along the last axis

// Where a function is found.
enum { IN_TORCH = 1, IN_FUNCTIONAL = 2, AS_METHOD = 4, EVERYWHERE = 7 };
#define DEFINE_OPS(py, places, rows) torch_define_ops(py, places, rows, COUNT_OF(rows))
void torch_define_ops(Python *py, int places, const NativeRow *rows, int count);

// ---- composites.c

typedef struct {
    const char *place; // a module, or "Tensor"; null after the last
    const char *file, *names;
} Composite;
extern const Composite torch_composites[];

// ---- the rest

// Sizes given one by one, or as one sequence.
ValueList torch_sizes(Python *py, Value arguments);
// A size may be x.size(0), or a multiple of it.
Sizes torch_read_sizes(Python *py, ValueList values, Span span, int64_t least);
// False if `dtype` is None.
bool torch_element(Python *py, Argument dtype, Element *element);
Node *step_pad(const Step *step, Node *x, int axis, int64_t before, int64_t after, const char *mode,
               double value);
Node *step_random(const Step *step, Shape shape); // uniform in [0,1)
Value tensor_new(Python *py,
                 const Call *call); // torch.FloatTensor and its kin; variant: the Element
Value op_maximum(Python *py, const Call *call, bool least);

void torch_install_tensor(Python *py);
void torch_install_module(Python *py);
void torch_install_containers(Python *py);
void torch_install_makers(Python *py);
void torch_install_init(Python *py);
void torch_install_shapes(Python *py);
void torch_install_indexing(Python *py);
void torch_install_joins(Python *py);
void torch_install_elementwise(Python *py);
void torch_install_reductions(Python *py);
void torch_install_products(Python *py);
void torch_install_layers(Python *py);
void torch_install_convolutions(Python *py);
void torch_install_pools(Python *py);
void torch_install_resizing(Python *py);
void torch_install_norms(Python *py);
void torch_install_losses(Python *py);
void torch_install_composites(Python *py);

#endif
