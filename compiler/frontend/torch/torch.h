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

// Elements, which reshaped views share and in-place operations replace.
typedef struct {
    Tensor *stored; // null for a value that a graph computes
    Graph *graph;
    Node *node;
    Node *assignment;              // of a buffer that `graph` changes
    struct Derivation *derivation; // of a slice, a permutation or an expansion of other elements
    Span definition;
    Span probed;         // of running statistics: a call before training that would have moved them
    int64_t birth;       // as of an Object
    const Unknown *lost; // why its values are no longer known
    bool has_parameter, has_buffer;
    bool is_lazy;     // a lazy layer's, whose shape is yet to be found
    bool is_constant; // made before the trace that reads it
    bool no_grad;     // computed under torch.no_grad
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

// Graphs compute in floats, whatever PyTorch's dtype would be.
typedef enum { ELEMENT_FLOAT, ELEMENT_WHOLE, ELEMENT_BOOL } Element;

typedef struct {
    Storage *storage;
    Shape shape; // with the batch first
    const Trail *trail;
    TensorKind kind;
    Node *reshaped; // the storage's node in this shape, as of the last use
    Element element;
    int batch_axis; // where the file sees the batch
    // The file sees the first two axes of `shape` as one, as after x.view(batch * heads, ...).
    bool is_folded;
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
    bool is_distant;      // by importing a far part of the project, so no part of the recipe
} Made;

typedef struct {
    Class *tensor, *parameter, *size, *dtype, *device, *module, *loss, *dataset, *loader,
        *optimizer, *scheduler;
    Class *extremes; // what max(dim) returns
    Class *compose, *to_tensor, *normalize;
    Value float32, int64, boolean;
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
    bool mixes_in_evaluation;   // so that the evaluation's batch size matters
    Node *binary_input;         // of the last binary cross-entropy
    double binary_threshold;    // 0 if that is a logit, 0.5 if it is a probability
    LIST(Storage *) read;       // the stored tensors read outside a trace
    LIST(Layer) layers;

    // Each is private to the files of its name.
    struct FormulaState *formulas;
    struct DataState *data;
    struct ScriptState *script;
    struct WeightsState *weights;
} Torch;

static inline Torch *torch_of(Python *py) {
    return py->host.data;
}

// ---- torch.c

void torch_install(Python *py, bool has_cuda);
// `list` holds dotted names, and stands for all that is below them.
bool torch_name_is_under(const char *name, const char *list);
// Whether the module that `unknown` comes from is known to make no layers and draw no weights.
bool torch_is_foreign(const Unknown *unknown);
// Refuses `what` where it may not run, or runs on every step. Objects since `birth` are exempt.
void torch_require_setup(Python *py, int64_t birth, const char *what);
void torch_require_float32(Python *py, Argument dtype);
// .to(), .cuda() and their kin, as modules have them.
void torch_define_moves(Python *py, Class *type);
Value native_unsupported(Python *py, const Call *call);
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

// ---- storage.c

Value tensor_of_node(Python *py, Node *node, const Trail *trail);
Value tensor_object(Python *py, TensorData data);
// Null if `value` is no tensor.
TensorData *tensor_data(Python *py, Value value);
TensorData *tensor_argument(Python *py, Argument argument);
// Its present value, with the batch first.
Node *tensor_node(Python *py, TensorData *tensor);
// A number for a constant of one element; else `value`.
Value tensor_as_number(Python *py, Value value);
void torch_check_size(Python *py, Shape shape, const char *what);

// ---- step.c, loss.c, init.c, windows.c

const Trail *trail_add(Python *py, const Trail *trail, const char *name, Shape shape);
void trail_note(Python *py, Failure *failure, const Trail *trail);

// What a model that is trained with this loss does.
Task torch_task(Python *py, const Node *loss);

Value torch_stored_tensor(Python *py, Shape shape, TensorKind kind);
// Takes `words` from the generator.
void torch_draw(Python *py, int64_t words);
void torch_lose_generator(Python *py, const Unknown *cause);

void torch_pair(Python *py, Argument argument, int least, int pair[2]);

// ---- module.c

typedef struct {
    ArgumentList arguments;
    const char *path; // in the model; null outside it
    bool is_parallel; // nn.DataParallel was put around it
    bool is_lazy;     // its first input will give it its sizes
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
MemberList module_parameters(Python *py, Value module);
// Parameters and buffers, in state_dict order, with repeats.
MemberList module_state(Python *py, Value module);
void module_add(Python *py, Value module, const char *name, Value child);

#endif
