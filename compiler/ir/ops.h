// The op table. Passes ask for an op's class rather than list ops.
//
// Images are channels-last, [N,H,W,C], in every op. The front end wraps them in permutes, which the
// layout pass cancels.
#ifndef GRADCC_IR_OPS_H
#define GRADCC_IR_OPS_H

typedef enum {
    CLASS_MEMORY,      // values that are in memory before the step starts
    CLASS_GENERATOR,   // computed from the element's position alone, wherever it is needed
    CLASS_VIEW,        // the operand's elements under another shape
    CLASS_ELEMENTWISE, // operands broadcast to the node's shape
    CLASS_ANCHOR,      // has a loop nest of its own
    CLASS_EFFECT,      // stores its operand where the step's caller sees it
} OpClass;

enum { MAX_OPERANDS = 3 };

// ROW(op, name, class, operand count, C expression over vectors, {gradient by each operand})
//
// Only element-wise ops have the last two; formula.h has the gradients' notation. ReLU's is a
// select rather than a product, so that a NaN input passes the gradient and a blocked NaN gradient
// is 0.
#define OPS(ROW)                                                                                   \
    ROW(SAMPLES, "samples", MEMORY, 0, "") /* the batch's raw samples */                           \
    ROW(LABELS, "labels", MEMORY, 0, "")   /* [N,1] */                                             \
    ROW(TENSOR, "tensor", MEMORY, 0, "")   /* a stored tensor, as it was before the step */        \
    ROW(TABLE, "table", MEMORY, 0, "")     /* constants that differ by element */                  \
    ROW(SCALAR, "scalar", GENERATOR, 0, "")                                                        \
    ROW(COLUMN, "column", GENERATOR, 0, "") /* each element's index along the last axis */         \
    ROW(RANDOM, "random", GENERATOR, 0, "") /* uniform in [0,1), new each step */                  \
    ROW(RESHAPE, "reshape", VIEW, 1, "")                                                           \
    ROW(COPY, "copy", ELEMENTWISE, 1, "$0", {"g"}) /* converts to float and expands */             \
    ROW(DETACH, "detach", ELEMENTWISE, 1, "$0")    /* passes no gradient */                        \
    ROW(SEND, "send", ELEMENTWISE, 1, "$0", {"g"}) /* this rank's part of a sum; see exchange.h */ \
    ROW(RECEIVE, "receive", ELEMENTWISE, 1, "$0", {"g"}) /* (send): the sum over all ranks */      \
    ROW(NEG, "neg", ELEMENTWISE, 1, "-$0", {"-g"})                                                 \
    ROW(EXP, "exp", ELEMENTWISE, 1, "vec_exp($0)", {"g * y"})                                      \
    ROW(SQRT, "sqrt", ELEMENTWISE, 1, "vec_sqrt($0)", {"g / (y + y)"})                             \
    ROW(LOG, "log", ELEMENTWISE, 1, "vec_log($0)", {"g / $0"})                                     \
    ROW(TANH, "tanh", ELEMENTWISE, 1, "vec_tanh($0)", {"g * (1 - y * y)"})                         \
    ROW(SIGMOID, "sigmoid", ELEMENTWISE, 1, "vec_sigmoid($0)", {"g * (1 - y) * y"})                \
    ROW(ERF, "erf", ELEMENTWISE, 1, "vec_erf($0)", {"1.1283791670955126 * exp(-$0 * $0) * g"})     \
    ROW(SIN, "sin", ELEMENTWISE, 1, "vec_sin($0)", {"g * cos($0)"})                                \
    ROW(COS, "cos", ELEMENTWISE, 1, "vec_cos($0)", {"g * -sin($0)"})                               \
    ROW(ABS, "abs", ELEMENTWISE, 1, "vec_abs($0)", {"select($0 < 0, -g, select(0 < $0, g, 0))"})   \
    ROW(RELU, "relu", ELEMENTWISE, 1, "vec_relu($0)", {"select(y <= 0, 0, g)"})                    \
    ROW(ADD, "add", ELEMENTWISE, 2, "$0 + $1", {"g", "g"})                                         \
    ROW(SUB, "sub", ELEMENTWISE, 2, "$0 - $1", {"g", "-g"})                                        \
    ROW(MUL, "mul", ELEMENTWISE, 2, "$0 * $1", {"g * $1", "g * $0"})                               \
    ROW(DIV, "div", ELEMENTWISE, 2, "$0 / $1", {"g / $1", "-(g / $1 * y)"})                        \
    ROW(EQUAL, "equal", ELEMENTWISE, 2, "$0 == $1")                                                \
    ROW(LESS_EQUAL, "less_equal", ELEMENTWISE, 2, "$0 <= $1")                                      \
    ROW(LESS, "less", ELEMENTWISE, 2, "$0 < $1")                                                   \
    ROW(SELECT, "select", ELEMENTWISE, 3, "vec_select($0, $1, $2)",                                \
        {"", "select($0, g, 0)", "select($0, 0, g)"})                                              \
    ROW(STANDARDIZE, "standardize", ELEMENTWISE, 3, "($0 - $1) * $2") /* see statistics.h */       \
    ROW(PERMUTE, "permute", ANCHOR, 1, "")                                                         \
    ROW(SLICE, "slice", ANCHOR, 1, "")                                                             \
    ROW(PAD, "pad", ANCHOR, 1, "") /* the reverse of a slice, with zeros for the rest */           \
    ROW(CONCAT, "concat", ANCHOR, 2, "")                                                           \
    ROW(VARIANCE, "variance", ANCHOR, 1, "") /* biased; over a run of axes, like a sum */          \
    ROW(MEAN, "mean", ANCHOR, 1, "")         /* (variance): the mean that it was taken about */    \
    ROW(BATCH_MATMUL, "batch_matmul", ANCHOR, 2, "") /* a product for each of the leading axes */  \
    ROW(SUM, "sum", ANCHOR, 1, "")                 /* over a run of axes, which stay as size 1 */  \
    ROW(ARGMAX, "argmax", ANCHOR, 1, "")           /* over the last axis, which stays as size 1 */ \
    ROW(LOG_SOFTMAX, "log_softmax", ANCHOR, 1, "") /* over the last axis */                        \
    ROW(MATMUL, "matmul", ANCHOR, 2, "")                                                           \
    ROW(CONV, "conv", ANCHOR, 2, "")                         /* (image, weight) */                 \
    ROW(CONV_INPUT_GRAD, "conv_input_grad", ANCHOR, 2, "")   /* (output gradient, weight) */       \
    ROW(CONV_WEIGHT_GRAD, "conv_weight_grad", ANCHOR, 2, "") /* (output gradient, image) */        \
    ROW(MAX_POOL, "max_pool", ANCHOR, 1, "")                                                       \
    ROW(POOL_WINNER, "pool_winner", ANCHOR, 1, "") /* (max_pool): each maximum's window cell */    \
    ROW(UNPOOL, "unpool", ANCHOR, 2, "")           /* (pooled gradient, pool_winner) */            \
    ROW(SUM_PARTS, "sum_parts", ANCHOR, 1, "")     /* adds up the workers' partial sums */         \
    ROW(GRADIENT, "gradient", EFFECT, 1, "")       /* of the loss by a stored tensor */            \
    ROW(ASSIGN, "assign", EFFECT, 1, "")           /* a stored tensor's value after the step */    \
    ROW(RESULT, "result", EFFECT, 1, "")

typedef enum {
#define ROW(op, ...) OP_##op,
    OPS(ROW)
#undef ROW
        OP_COUNT
} Op;

typedef struct {
    const char *name;
    OpClass op_class;
    int operand_count;
    const char *expression;
    const char *gradients[MAX_OPERANDS];
} OpInfo;

extern const OpInfo op_table[OP_COUNT];

#endif
