#include "tests/passes/rig.h"

#include "ir/print.h"
#include "ir/verify.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static Session *session;

static bool stores_out_last(const TargetRules *rules, const Node *anchor) {
    (void)anchor;
    return ((const Rig *)rules)->out_last;
}

static int least_band(const TargetRules *rules, const Node *anchor) {
    (void)rules;
    return anchor->op == OP_MATMUL ? 0 : 1;
}

int rig_end(void **state) {
    (void)state;
    if (session)
        session_destroy(session);
    session = NULL;
    return 0;
}

Rig *rig_start(int batch, uint64_t seed) {
    static const Origin origin = {.name = "test", .kind = "test"};
    rig_end(NULL);
    session = session_create();
    Arena *arena = session->arena;
    Rig *rig = NEW(arena, Rig);
    *rig = (Rig){.rules = {.stores_out_last = stores_out_last, .least_band = least_band},
                 .context = {.session = session, .program = &rig->program, .rules = &rig->rules},
                 .arena = arena,
                 .graph = graph_create(arena, batch),
                 .reference = {.arena = arena, .variables[SCALAR_LR_SCALE] = 1},
                 .random_state = seed * UINT64_C(0x9E3779B97F4A7C15),
                 .label = arena_printf(arena, "seed %" PRIu64, seed)};
    rig->graph->origin = &origin;
    return rig;
}

static uint32_t random_word(Rig *rig) {
    rig->random_state = rig->random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(rig->random_state >> 32);
}

int random_below(Rig *rig, int limit) {
    return (int)((uint64_t)random_word(rig) * (uint64_t)limit >> 32);
}

double *random_values(Rig *rig, int64_t count) {
    double *values = NEW_ARRAY(rig->arena, double, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = ldexp(random_word(rig), -31) - 1;
    return values;
}

static double *given_or_random(Rig *rig, const Node *node, const double *given) {
    int64_t count = shape_elements(node->shape);
    double *values = random_values(rig, count);
    if (given)
        memcpy(values, given, (size_t)count * sizeof(double));
    return values;
}

Node *add_samples(Rig *rig, Shape sample, const double *values) {
    Node *samples = build_samples(rig->graph, DTYPE_F32, sample);
    rig->reference.samples = given_or_random(rig, samples, values);
    return samples;
}

Node *add_weight(Rig *rig, Shape shape, const double *values) {
    Tensor *tensor = NEW(rig->arena, Tensor);
    *tensor = (Tensor){.role = ROLE_PARAMETER, .shape = shape, .requires_grad = true};
    PUSH(rig->arena, tensor->names, arena_printf(rig->arena, "w%d", rig->program.tensors.count));
    PUSH(rig->arena, rig->program.tensors, tensor);
    Node *weight = build_tensor(rig->graph, tensor);
    state_of(rig, weight)->values = given_or_random(rig, weight, values);
    return weight;
}

Node *add_labels(Rig *rig, const double *labels) {
    Node *node = build_labels(rig->graph);
    rig->reference.labels = given_or_random(rig, node, labels);
    return node;
}

TensorState *state_of(Rig *rig, const Node *weight) {
    return reference_tensor(&rig->reference, weight->attr.tensor);
}

Window square_window(int size, int stride, int padding) {
    return (Window){{size, size}, {stride, stride}, {padding, padding}, {1, 1}, 0};
}

Node *total_of(Rig *rig, Node *x) {
    if (x->shape.rank)
        x = build_sum(rig->graph, x, 0, x->shape.rank);
    return build_reshape(rig->graph, x, (Shape){0});
}

Node *scrambled_total_of(Rig *rig, Node *x) {
    Graph *graph = rig->graph;
    Shape shape = x->shape;
    if (shape.batched) {
        shape.batched = false;
        shape.dims[0] = 1;
    }
    int64_t count = shape_elements(shape);
    const double *values = random_values(rig, count);
    float *factors = NEW_ARRAY(rig->arena, float, count);
    for (int64_t i = 0; i < count; i++)
        factors[i] = (float)values[i];
    Node *scrambled = build_binary(graph, OP_MUL, x, build_table(graph, shape, factors));
    if (!x->shape.batched)
        return total_of(rig, scrambled);
    // No table has a batch axis, so a random factor tells the samples apart.
    Shape column = BATCH_SHAPE(graph->batch, 1);
    scrambled = build_reshape(graph, scrambled, BATCH_SHAPE(graph->batch, count));
    Node *per_sample = build_random(graph, column, graph->nodes.count);
    return total_of(rig,
                    build_binary(graph, OP_MUL, build_sum(graph, scrambled, 1, 2), per_sample));
}

Node *cross_entropy(Rig *rig, Node *logits, Node *labels) {
    Graph *graph = rig->graph;
    Node *is_label = build_binary(graph, OP_EQUAL, build_column(graph, logits->shape), labels);
    Node *picked =
        build_select(graph, is_label, build_log_softmax(graph, logits), build_constant(graph, 0));
    Node *rows = build_scalar(graph, "rows", scalar_variable(rig->arena, SCALAR_ROWS));
    return build_binary(graph, OP_DIV, build_unary(graph, OP_NEG, total_of(rig, picked)), rows);
}

static void print_graph(const Rig *rig) {
    fprintf(stderr, "%s:\n%s", rig->label, graph_text(rig->graph));
}

void apply(Rig *rig, Graph *(*pass)(const PassContext *, Graph *)) {
    rig->graph = pass(&rig->context, rig->graph);
    const char *fault = graph_verify(rig->graph);
    if (fault) {
        print_graph(rig);
        fail_msg("%s", fault);
    }
}

void derive(Rig *rig) {
    apply(rig, simplify);
    apply(rig, differentiate);
    apply(rig, simplify);
}

int count_ops(const Graph *graph, Op op) {
    int count = 0;
    FOR_EACH (node, graph->nodes)
        count += node->op == op;
    return count;
}

const double *values_of(Rig *rig, const Node *node) {
    return reference_run(&rig->reference, rig->graph)[node->id];
}

const double *result_of(Rig *rig, ResultKind kind) {
    const Node *result = graph_find_result(rig->graph, kind);
    assert_non_null(result);
    return values_of(rig, result);
}

static double loss_with(Rig *rig, double *element, double change) {
    Arena scratch = {0};
    Reference reference = rig->reference;
    reference.arena = &scratch;
    double original = *element;
    *element += change;
    double loss =
        *reference_run(&reference, rig->graph)[graph_find_result(rig->graph, RESULT_LOSS)->id];
    *element = original;
    arena_release(&scratch);
    return loss;
}

double **finite_differences(Rig *rig) {
    const double step = 1e-6;
    double **slopes = NEW_ARRAY(rig->arena, double *, rig->program.tensors.count);
    for (int t = 0; t < rig->program.tensors.count; t++) {
        const Tensor *tensor = rig->program.tensors.items[t];
        double *values = reference_tensor(&rig->reference, tensor)->values;
        slopes[t] = NEW_ARRAY(rig->arena, double, shape_elements(tensor->shape));
        for (int64_t i = 0; i < shape_elements(tensor->shape); i++)
            slopes[t][i] =
                (loss_with(rig, &values[i], step) - loss_with(rig, &values[i], -step)) / (2 * step);
    }
    return slopes;
}

void assert_close(Rig *rig, const double *actual, const double *expected, int64_t count,
                  double tolerance) {
    int64_t at = first_difference(actual, expected, count, tolerance);
    if (at >= 0) {
        print_graph(rig);
        fail_msg("element %" PRId64 " is %.12g, not %.12g", at, actual[at], expected[at]);
    }
}

void assert_gradients(Rig *rig, double *const *expected) {
    reference_run(&rig->reference, rig->graph);
    for (int t = 0; t < rig->program.tensors.count; t++) {
        const Tensor *tensor = rig->program.tensors.items[t];
        int64_t count = shape_elements(tensor->shape);
        const double *gradient = reference_tensor(&rig->reference, tensor)->gradient;
        assert_close(rig, gradient ? gradient : NEW_ARRAY(rig->arena, double, count), expected[t],
                     count, DIFFERENCING);
    }
}
