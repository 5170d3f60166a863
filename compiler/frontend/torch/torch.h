// torch and torchvision, as natives of the evaluator. Tensors are symbolic: an operation on one
// adds nodes to the graph being traced. Whatever is not here is an unknown value.
#ifndef GRADCC_FRONTEND_TORCH_TORCH_H
#define GRADCC_FRONTEND_TORCH_TORCH_H

#include "frontend/python/python.h"
#include "ir/program.h"

enum { MAX_GRAPH_NODES = 200000, MAX_BATCH = 1 << 20 };

// The layers that a tensor came through, last first.
typedef struct Trail {
    const struct Trail *previous;
    const char *name;
    Shape shape;
} Trail;

// Elements, which views share and in-place operations replace.
typedef struct {
    Tensor *stored; // null for a value that a graph computes
    Graph *graph;
    Node *node;
    Node *assignment; // of a buffer that `graph` changes
    Span definition;
    int64_t birth; // as of an Object
    bool has_parameter;
} Storage;

typedef enum {
    TENSOR_PLAIN,
    TENSOR_PARAMETER,
    TENSOR_BUFFER,
    TENSOR_DETACHED, // a stored tensor's `.data`
    TENSOR_LABELS,
    TENSOR_MEAN_LOSS,
    TENSOR_SUM_LOSS,
} TensorKind;

typedef struct {
    Storage *storage;
    Shape shape;
    const Trail *trail;
    TensorKind kind;
    Node *reshaped; // the storage's node in this shape, as of the last use
} TensorData;

// A draw or fill of a stored tensor, or a new seed.
typedef struct {
    InitStep step;
    const Unknown *after; // a call that may have drawn from the generator before it
} Initializer;

// One outermost call of train() or eval().
typedef struct {
    Value module;
    bool training;
    const Unknown *doubt;
} ModeChange;

// A loss, data set, loader, optimizer or scheduler.
typedef struct {
    Value object;
    const Unknown *doubt; // why it may not have been made
} Made;

typedef struct {
    Class *tensor, *parameter, *size, *dtype, *device, *module, *loss, *dataset, *loader,
        *optimizer, *scheduler;
    Class *compose, *to_tensor, *normalize;
    Value float32;
    LIST(Made) made;

    LIST(Initializer) initializers;
    bool seeded;
    const Unknown *generator_lost; // since the last seed
    LIST(ModeChange) mode_changes;
    bool changing_mode;
    int no_grad_depth;

    // Outside a trace, operations go to a graph that only tells their shapes.
    Graph *graph;
    bool tracing, training;
    int streams;
    const char *needs_two_rows; // a layer that cannot train on a batch of one sample
    Task task;                  // that the last loss implies
    LIST(Layer) layers;

    // Each is private to the files of its name.
    struct DataState *data;
    struct ScriptState *script;
    struct WeightsState *weights;
} Torch;

static inline Torch *torch_of(Python *py) {
    return py->host.data;
}

// ---- torch.c

void torch_install(Python *py, bool has_cuda);
// Whether the module that `unknown` comes from is known to make no layers and draw no weights.
bool torch_is_foreign(const Unknown *unknown);
// Refuses `what` where it may not run, or runs on every step. Objects since `birth` are exempt.
void torch_require_setup(Python *py, int64_t birth, const char *what);
_Noreturn void torch_refuse_loop(Python *py, Span span);
void torch_require_float32(Python *py, Argument dtype);
// .to(), .cuda() and their kin, which tensors and modules share.
void torch_define_moves(Python *py, Class *type);
Value native_unsupported(Python *py, const Call *call);
Value native_training_loop(Python *py, const Call *call);
// An unknown that stands for numbers of the first argument's.
Value native_unknown_data(Python *py, const Call *call);

// The `data` of every native object but a tensor starts with its constructor's arguments.
// This keeps them, and makes them its attributes, but for those that `except` lists: " a b ".
void torch_keep_arguments(Python *py, const Call *call, const char *except);
// An attribute, with the place where the constructor was given it.
Argument torch_option(Python *py, Value object, const char *name);
// A class of recipe objects. `rows` are constructors; each also names a subclass of `base`.
Class *torch_recipe_class(Python *py, Dict *names, const char *name);
void torch_define_classes(Python *py, Dict *names, Class *base, const NativeRow *rows, int count);
// Starts the __init__ of one. `noun` is for messages: "the optimizer".
void torch_make_recipe_object(Python *py, const Call *call, const char *noun, size_t data_bytes);
int64_t torch_int(Python *py, Argument argument, int64_t least, int64_t most);
double torch_float(Python *py, Argument argument, double least, double most);
bool torch_flag(Python *py, Argument argument);
// Refuses anything but None.
void torch_require_none(Python *py, Argument argument);

// ---- step.c: one call of a layer or function

typedef struct {
    Python *py;
    const Call *call;
    Graph *graph;
    Origin *origin;
    Value module;     // None for a function
    const char *name; // for messages
    Value input;
    Node *x; // the input's value
    int64_t parameters;
} Step;

// One native serves a layer's forward, the function and the method: its input is the parameter
// "input", and step_option reads a layer's attribute or else the call's argument.
Step step_begin(Python *py, const Call *call);
Argument step_option(const Step *step, const char *name);
Node *step_operand(Step *step, Argument tensor);
Value step_result(Step *step, Node *result, bool in_place);
Value step_view(Step *step, Shape shape);
// With a note that traces the input's shape.
Failure *step_failure(const Step *step, const char *format, ...) PRINTF_LIKE(2, 3);
// Adds where the layer's `option` is given, and how to fix it, and throws.
_Noreturn void step_fail(const Step *step, Failure *failure, const char *option, const char *format,
                         ...) PRINTF_LIKE(4, 5);
int step_axis(const Step *step, Argument axis, int rank);

Value tensor_of_node(Python *py, Node *node, const Trail *trail);
Value tensor_object(Python *py, TensorData data);
// Null if `value` is no tensor.
TensorData *tensor_data(Python *py, Value value);
TensorData *tensor_argument(Python *py, Argument argument);
Node *tensor_node(Python *py, TensorData *tensor);
// Gives a buffer its next value. Outside a trace, does nothing.
void tensor_update(Python *py, TensorData *tensor, Node *value);
const Trail *trail_add(Python *py, const Trail *trail, const char *name, Shape shape);
void trail_note(Python *py, Failure *failure, const Trail *trail);
void torch_check_size(Python *py, Shape shape, const char *what);

// ---- tensor.c, ops.c, loss.c, init.c

// Sizes given one by one, or as one sequence.
ValueList torch_sizes(Python *py, Value arguments);
void torch_install_tensor(Python *py);
Value op_flatten(Python *py, const Call *call);

Value op_identity(Python *py, const Call *call);
Value op_linear(Python *py, const Call *call);
Value op_conv2d(Python *py, const Call *call);
Value op_max_pool2d(Python *py, const Call *call);
Value op_relu(Python *py, const Call *call);
Value op_dropout(Python *py, const Call *call); // variant: whether whole channels drop
Value op_softmax(Python *py, const Call *call); // variant: whether the result is the logarithm
void torch_pair(Python *py, Argument argument, int least, int pair[2]);
void torch_require_one_group(Python *py, Argument groups);
void torch_install_ops(Python *py);

Value op_loss(Python *py, const Call *call); // variant: whether it takes the log-softmax first
void torch_install_losses(Python *py);

Value torch_stored_tensor(Python *py, Shape shape, TensorKind kind);
// As Linear and Conv2d do. `bias` may be None.
void torch_default_init(Python *py, Value weight, Value bias);
// Takes `words` from the generator.
void torch_draw(Python *py, int64_t words);
void torch_lose_generator(Python *py, const Unknown *cause);
void torch_install_init(Python *py);

// ---- module.c, layers.c

typedef struct {
    ArgumentList arguments;
    const char *path; // in the model; null outside it
    bool is_parallel; // nn.DataParallel was put around it
} ModuleData;

typedef struct {
    const char *name;
    Value value;
} Member;
typedef LIST(Member) MemberList;

void module_init(Python *py, Value module);
ModuleData *module_data(Python *py, Value module);
// `registry` is "_modules", "_parameters" or "_buffers".
Dict *module_registry(Python *py, Value module, const char *registry);
// The module and all below it, with their dotted paths.
MemberList module_tree(Python *py, Value module, bool repeats);
MemberList module_parameters(Python *py, Value module, bool repeats);
// Parameters and buffers, in state_dict order, with repeats.
MemberList module_state(Python *py, Value module);
void module_add(Python *py, Value module, const char *name, Value child);
void torch_install_module(Python *py);

typedef struct {
    NativeRow constructor, forward; // the constructor's row has the class's name
} LayerRow;
void torch_define_layers(Python *py, Class *base, const LayerRow *rows, int count);
void torch_install_layers(Python *py);

#endif
