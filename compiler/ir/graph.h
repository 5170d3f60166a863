// A graph is a list of nodes, operands first. Each node is one row-major tensor.
//
// The builders infer shapes and assert their preconditions: what a user can get wrong is checked,
// with a message, by the front end.
#ifndef GRADCC_IR_GRAPH_H
#define GRADCC_IR_GRAPH_H

#include "ir/ops.h"
#include "ir/scalar.h"
#include "ir/shape.h"
#include "support/session.h"

// Arithmetic is all in F32. The integer types exist in memory only, and are converted as they load.
typedef enum { DTYPE_F32, DTYPE_BOOL, DTYPE_U8, DTYPE_I32 } DType;

typedef enum { PHASE_FORWARD, PHASE_BACKWARD, PHASE_UPDATE } Phase;

// One call of a layer or function in the model. All the nodes that it became point to it.
typedef struct {
    const char *name; // the module's path ("features.0"), or else the function ("relu")
    const char *kind; // "Conv2d", "relu"
    Span call;
    Span definition; // where a module was constructed
} Origin;

// Where the elements of a tensor lie: split its row-major order into the axes of `split`, and store
// it with axis order[0] outermost. Rank 0 is plain row-major order.
typedef struct {
    Shape split;
    int order[MAX_RANK];
} Layout;

typedef enum { ROLE_PARAMETER, ROLE_BUFFER, ROLE_OPTIMIZER_STATE } TensorRole;

// A tensor that outlives the step.
typedef struct {
    LIST(const char *) names; // its state_dict keys; more than one if it is tied
    TensorRole role;
    Shape shape; // as files hold it
    bool requires_grad;
    bool is_count; // files hold it as int64
    int group;     // its optimizer group; -1 if the optimizer was not given it

    bool has_layout; // this and the rest are set by the passes
    Layout layout;
    int index;      // among the program's tensors
    int64_t offset; // bytes into the state
} Tensor;

// A convolution's or a pool's window, as {vertical, horizontal}.
typedef struct {
    int size[2], stride[2], padding[2], dilation[2];
    int ceil_mode; // pools: 1 keeps a last window that starts inside the image and overhangs it
} Window;

typedef enum {
    RESULT_OUTPUT,  // the model's raw output
    RESULT_LOSS,    // one element
    RESULT_CORRECT, // one element: how many of the batch's samples were classified right
} ResultKind;

// An op uses the fields named for it. The rest stay zero.
typedef struct {
    Tensor *tensor;       // tensor, gradient, assign
    const float *table;   // table
    const Scalar *scalar; // scalar
    const char *label;    // scalar: its name in emitted code, if it has one
    int stream;           // random: nodes with different streams are independent
    ResultKind result;    // result
    int order[MAX_RANK];  // permute
    int first_axis;       // sum, variance
    int end_axis;
    int axis;            // slice, pad, concat
    int64_t start, step; // slice, pad: the smaller tensor's i is the larger one's start + i * step
    bool transposed[2];  // matmul: the operand is stored [K,M] or [N,K]
    Window window;       // convolutions, pools
    int groups;          // convolutions; 0 for one. The weight's C is that of one group
    bool out_last;       // convolutions: the weight is [KH,KW,C,OUT] rather than [OUT,KH,KW,C]
    bool partial;        // a sum over the batch that each worker takes over its own samples
} Attributes;

typedef struct Node {
    int id; // its index in the graph
    Op op;
    DType dtype;
    Shape shape;
    int operand_count;
    struct Node *operands[MAX_OPERANDS];
    Attributes attr;
    const Origin *origin;
    Phase phase;
    bool halved; // a back end keeps these floats in 16 bits; set once the plan is formed
} Node;

typedef LIST(Node *) NodeList;

typedef struct {
    Arena *arena;
    int batch; // the most rows that a step runs
    NodeList nodes;
    const Origin *origin; // given to the nodes that are built next; must be set
    Phase phase;          // likewise
} Graph;

Graph *graph_create(Arena *arena, int batch);
// Appends a copy of `node` with the graph's current origin and phase.
Node *graph_add(Graph *graph, Node node);
// Appends a copy of another graph's node, with its origin and phase; `mapped` is indexed by id.
Node *graph_copy(Graph *graph, const Node *node, Node *const *mapped);
// Turns an effect into a value that nothing uses.
void graph_retire(Node *effect);
// Drops the nodes that no effect needs.
void graph_prune(Graph *graph);
// Null if the graph has no such result.
Node *graph_find_result(const Graph *graph, ResultKind kind);

// `sample` has no batch axis; the node does.
Node *build_samples(Graph *graph, DType dtype, Shape sample);
Node *build_labels(Graph *graph);
// In the tensor's stored shape, once it has a layout.
Node *build_tensor(Graph *graph, Tensor *tensor);
Node *build_table(Graph *graph, Shape shape, const float *values);
Node *build_constant(Graph *graph, double value);
Node *build_scalar(Graph *graph, const char *label, const Scalar *value);
Node *build_column(Graph *graph, Shape shape);
Node *build_random(Graph *graph, Shape shape, int stream);

Node *build_reshape(Graph *graph, Node *x, Shape shape);
// The batch axis stays first.
Node *build_permute(Graph *graph, Node *x, const int *order);

// Operands broadcast as in shape_broadcast.
Node *build_unary(Graph *graph, Op op, Node *x);
Node *build_binary(Graph *graph, Op op, Node *a, Node *b);
Node *build_select(Graph *graph, Node *condition, Node *then, Node *otherwise);
Node *build_expand(Graph *graph, Node *x, Shape shape);

// Sums axes first_axis up to but not including end_axis.
Node *build_sum(Graph *graph, Node *x, int first_axis, int end_axis);
// These three never take the batch axis.
Node *build_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t step, int64_t length);
Node *build_pad(Graph *graph, Node *x, int axis, int64_t start, int64_t step, int64_t length);
Node *build_concat(Graph *graph, Node *a, Node *b, int axis);

Node *build_argmax(Graph *graph, Node *x);
Node *build_log_softmax(Graph *graph, Node *x);
// An operand's leading axes together are its rows. At most one operand is transposed.
Node *build_matmul(Graph *graph, Node *a, bool a_transposed, Node *b, bool b_transposed);
// The last two axes are matrices. The rest are the same in both operands.
Node *build_batch_matmul(Graph *graph, Node *a, bool a_transposed, Node *b, bool b_transposed);
// x [..., IN] times the transpose of weight [OUT,IN].
Node *build_linear(Graph *graph, Node *x, Node *weight);
// image [N,H,W,C], weight [OUT,KH,KW,C].
Node *build_conv(Graph *graph, Node *image, Node *weight, Window window);
// Takes the window, the groups and the weight's order from `attr`.
Node *build_conv_as(Graph *graph, Node *image, Node *weight, Attributes attr);
Node *build_max_pool(Graph *graph, Node *image, Window window);

Node *build_assign(Graph *graph, Tensor *tensor, Node *value);
Node *build_result(Graph *graph, ResultKind kind, Node *value);

// How many windows fit along `axis` (0 is vertical) of an input that long; 0 if none does.
int64_t window_count(Window window, int axis, int64_t input);

static inline OpClass node_class(const Node *node) {
    return op_table[node->op].op_class;
}

// Looks through reshapes.
Node *node_base(const Node *node);
// The node that gives a matmul, a convolution or one of their gradients its weight's size.
const Node *node_weight(const Node *node);
bool node_sums_batch(const Node *node);
// Two per multiply-add of a matmul or convolution at the full batch; 0 for other ops.
int64_t node_flops(const Node *node);
int64_t node_bytes(const Node *node);
int64_t dtype_bytes(DType dtype);

#endif
