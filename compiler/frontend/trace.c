// Traces one graph, from raw samples to the output and the loss.
#include "frontend/reader.h"

// Evaluation gives the same results at any batch size, so a large one would only cost memory.
enum { LEAST_EVALUATION_BATCH = 128 };

typedef struct {
    Reader *reader;
    const Feed *feed;
    int batch;
    Forward *forward;
    void *data;
    Trace trace;
} Job;

// For each sample, the mean distance of its output from its input.
static void score_reconstruction(Python *py, Node *output, Node *input) {
    static const Origin origin = {.name = "error", .kind = "abs"};
    Graph *graph = torch_of(py)->graph;
    int64_t size = shape_sample_elements(output->shape);
    if (size != shape_sample_elements(input->shape))
        py_refuse(py, "the loss does not use the labels, and the model's output is not the size "
                      "of its input; train on the labels, or return the reconstruction first");
    graph->origin = &origin;
    Shape rows = BATCH_SHAPE(graph->batch, size);
    Node *gap = build_binary(graph, OP_SUB, build_reshape(graph, output, rows),
                             build_reshape(graph, input, rows));
    Node *sum = build_sum(graph, build_sum(graph, build_unary(graph, OP_ABS, gap), 1, 2), 0, 1);
    build_result(graph, RESULT_CORRECT,
                 build_binary(graph, OP_DIV, sum, build_constant(graph, (double)size)));
}

static void add_loss(Python *py, Trace *trace, Value value, Node *output, Value input) {
    Torch *torch = torch_of(py);
    TensorData *loss = tensor_data(py, value);
    if (!loss || loss->shape.batched || shape_elements(loss->shape) != 1)
        py_refuse(py,
                  "the criterion must return one number, a mean or a sum over the batch, not %s",
                  loss ? shape_text(py->arena, loss->shape) : py_describe(py, value));
    Node *node = tensor_node(py, loss);
    build_result(trace->graph, RESULT_LOSS, node);
    trace->loss_is_sum = loss->kind == TENSOR_SUM_LOSS;
    trace->task = torch_task(py, node);
    if (trace->task == TASK_RECONSTRUCT) {
        score_reconstruction(py, output, tensor_node(py, tensor_data(py, input)));
        return;
    }
    if (trace->task == TASK_CLASSIFY ? output->shape.rank != 2 : trace->classes != 1)
        py_refuse(py, "with this loss the model must return %s, not %s",
                  trace->task == TASK_CLASSIFY ? "[N,classes]" : "one number for each sample",
                  shape_text(py->arena, output->shape));
    trace->output_is_probability = trace->task == TASK_BINARY && torch->binary_threshold > 0 &&
                                   node_base(torch->binary_input) == node_base(output);
    FOR_EACH (labels, trace->graph->nodes)
        if (labels->op == OP_LABELS && trace->task == TASK_REGRESS)
            labels->dtype = DTYPE_F32;
}

static void trace_once(Python *py, Job *job) {
    Reader *reader = job->reader;
    Torch *torch = torch_of(py);
    Graph *graph = torch->graph = graph_create(py->arena, job->batch);
    torch->streams = torch->layers.count = 0;
    torch->needs_two_rows = NULL;
    Value input = feed_input(py, job->feed, reader->program->recipe.sample, reader->input);
    Value labels = tensor_object(py, (TensorData){.storage = NEW(py->arena, Storage),
                                                  .shape = BATCH_SHAPE(job->batch),
                                                  .kind = TENSOR_LABELS});
    Outcome outcome = job->forward(reader, job->data, input, labels);
    TensorData *tensor = tensor_data(py, py_known(py, outcome.output));
    if (!tensor || !tensor->shape.batched)
        py_refuse(py, "the model must return one tensor with a row for each sample, not %s",
                  py_describe(py, outcome.output));
    job->trace = (Trace){graph, .classes = (int)shape_sample_elements(tensor->shape),
                         .needs_two_rows = torch->needs_two_rows};
    FOR_EACH (layer, torch->layers)
        PUSH(py->arena, job->trace.layers, layer);
    Node *output = tensor_node(py, tensor);
    build_result(graph, RESULT_OUTPUT, output);
    if (!is_none(outcome.loss))
        add_loss(py, &job->trace, outcome.loss, output, input);
}

// One trace stands for every step. So if forward changes any state, it is traced again with that
// state unknown, which is an error if it matters.
static void trace_steadily(Python *py, void *argument) {
    Job *job = argument;
    Torch *torch = torch_of(py);
    const Region *outer = py->at.region;
    py->at.span = job->reader->model.instance->definition;
    if (!torch->training)
        py_call_method(py, job->reader->model, "eval", NULL, 0);
    torch->tracing = py->at.certain = true;
    py->at.lazy = false;
    const Unknown *state =
        py_unknown(py, "this model's forward changes a value that it also reads, "
                       "so its steps differ; keep no state between calls");
    py_open_region(py, state, false);
    trace_once(py, job);
    // A BatchNorm without running statistics makes the results depend on the batch after all.
    bool is_batch_wrong =
        !torch->training && torch->mixes_in_evaluation && job->batch != job->feed->split.batch_size;
    if (is_batch_wrong)
        job->batch = job->feed->split.batch_size;
    if (py_close_regions(py, outer) || is_batch_wrong)
        trace_once(py, job);
}

Trace model_trace_graph(Reader *reader, const Feed *feed, bool training, Forward *forward,
                        void *data) {
    Python *py = reader->py;
    Torch *torch = torch_of(py);
    int batch = reader->train.split.batch_size;
    if (!training) {
        batch = batch > LEAST_EVALUATION_BATCH ? batch : LEAST_EVALUATION_BATCH;
        batch = batch < feed->split.batch_size ? batch : feed->split.batch_size;
    }
    // A script goes on afterwards, and must find all as it left it.
    MemberList tree = module_tree(py, reader->model, false);
    ValueList modes = {0};
    FOR_EACH (member, tree)
        PUSH(py->arena, modes, py_get_attribute(py, member.value, "training"));
    Graph *scratch = torch->graph;
    int no_grad_depth = torch->no_grad_depth;
    Context before = py->at;

    torch->training = training;
    torch->no_grad_depth = 0;
    Job job = {reader, feed, batch, forward, data, {0}};
    Failure *failure = py_attempt(py, trace_steadily, &job);

    py->at = before;
    torch->tracing = false;
    torch->graph = scratch;
    torch->no_grad_depth = no_grad_depth;
    for (int at = 0; at < tree.count; at++)
        py_define(py, tree.items[at].value.instance->attributes, "training", modes.items[at]);
    if (failure)
        py_throw(py, failure);
    return job.trace;
}

void model_keep_training(Reader *reader, const Trace *trace) {
    Program *program = reader->program;
    Recipe *recipe = &program->recipe;
    program->train = trace->graph;
    FOR_EACH (layer, trace->layers)
        PUSH(reader->py->arena, program->layers, layer);
    recipe->classes = trace->classes;
    recipe->task = trace->task;
    recipe->loss_is_sum = trace->loss_is_sum;
    recipe->output_is_probability = trace->output_is_probability;
    recipe->needs_two_rows = trace->needs_two_rows;
    model_list_initializers(reader);
}

void model_keep_evaluation(Reader *reader, const Trace *trace) {
    int classes = reader->program->recipe.classes;
    if (trace->classes != classes)
        py_refuse_at(reader->py, reader->model.instance->definition,
                     "the model has %d outputs in training and %d in evaluation; make them equal",
                     classes, trace->classes);
    reader->program->evaluate = trace->graph;
}
