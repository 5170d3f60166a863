#include "inspect/description.h"

#include "inspect/boundaries.h"
#include "ir/print.h"

#include <stdlib.h>
#include <string.h>

// A Python file, and where its lines start.
typedef struct {
    const SourceFile *file;
    LIST(int) starts;
} Lines;

typedef struct {
    Arena *arena;
    const CompiledStep *step;
    const Outline *outline;
    const Plan *plan;
    bool *is_image; // by node id
    LIST(Lines) files;
} Describer;

static const char *const phase_names[] = {"forward", "backward", "update"};

static void append(json_t *array, json_t *item) {
    json_array_append_new(array, item);
}

static void append_if_new(json_t *array, json_t *item) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), item))
            return;
    append(array, item);
}

static int file_number(Describer *d, const SourceFile *file) {
    FOR_EACH (known, d->files)
        if (known.file == file)
            return known_at;
    Lines lines = {.file = file};
    for (int at = 0; at <= file->length; at++)
        if (at == 0 || file->text[at - 1] == '\n')
            PUSH(d->arena, lines.starts, at);
    PUSH(d->arena, d->files, lines);
    return d->files.count - 1;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static json_t *line_json(Describer *d, Span span) {
    if (!span.file)
        return json_null();
    int number = file_number(d, span.file), low = 0;
    const Lines *lines = &d->files.items[number];
    for (int high = lines->starts.count; high - low > 1;) {
        int middle = (low + high) / 2;
        *(lines->starts.items[middle] <= span.offset ? &low : &high) = middle;
    }
    enum { MOST_QUOTED = 200 };
    const char *text = span.file->text + lines->starts.items[low];
    text += strspn(text, " \t");
    size_t length = strcspn(text, "\r\n");
    return json_pack(
        "{s:o, s:i, s:i, s:o}", "file", json_text(base_name(span.file->path)), "file_index", number,
        "line", low + 1, "text",
        json_text(arena_strndup(d->arena, text, length < MOST_QUOTED ? length : MOST_QUOTED)));
}

// The operands and results of windows are images, and so is what they meet element by element.
static bool *find_images(Arena *arena, const Graph *graph) {
    bool *is_image = NEW_ARRAY(arena, bool, graph->nodes.count);
    for (int turn = 0; turn < 2 * graph->nodes.count; turn++) {
        int count = graph->nodes.count;
        const Node *node = graph->nodes.items[turn < count ? turn : 2 * count - 1 - turn];
        bool has_window = node->attr.window.size[0];
        is_image[node->id] |= has_window && node->shape.batched;
        for (int i = 0; i < node->operand_count; i++) {
            const Node *operand = node->operands[i];
            bool *other = &is_image[operand->id];
            *other |= has_window && operand->shape.batched;
            if (node_class(node) == CLASS_ELEMENTWISE && shape_equal(node->shape, operand->shape))
                *other = is_image[node->id] = *other || is_image[node->id];
        }
    }
    return is_image;
}

static bool is_permuted(const Layout *layout) {
    for (int axis = 0; axis < layout->split.rank; axis++)
        if (layout->order[axis] != axis)
            return true;
    return false;
}

static const char *layout_text(const Describer *d, const Node *value) {
    const Tensor *tensor = value->attr.tensor;
    if (!tensor || !is_permuted(&tensor->layout))
        return d->is_image[value->id] ? "channels-last" : "row-major";
    const Layout *layout = &tensor->layout;
    Text text = {.arena = d->arena};
    text_puts(&text, shape_text(d->arena, layout->split));
    for (int axis = 0; axis < layout->split.rank; axis++)
        text_printf(&text, "%s%d", axis ? "," : ".permute(", layout->order[axis]);
    text_puts(&text, ")");
    return text_string(&text);
}

// A stored tensor's name in the state_dict, or else the value's name in the emitted code.
static json_t *value_name_json(const Describer *d, const Node *value) {
    if (value->attr.tensor)
        return json_text(value->attr.tensor->names.items[0]);
    if (value->op == OP_RESULT)
        return json_text(result_name(value->attr.result));
    const char *name = d->outline->value_names[value->id];
    return json_text(name ? name : op_table[value->op].name);
}

static const char *memory_name(const Buffer *buffer) {
    return buffer->space == SPACE_WORKSPACE ? "workspace" : "thread";
}

static json_t *values_json(Describer *d, NodeList values) {
    json_t *array = json_array();
    FOR_EACH (value, values) {
        const Buffer *buffer = d->plan->buffer[value->id];
        const Tensor *tensor = value->attr.tensor;
        const Stage *producer = d->plan->producer[value->id];
        const char *memory = buffer ? memory_name(buffer) : tensor ? "state" : "outside";
        append(array,
               json_pack("{s:o, s:s, s:s, s:s, s:I, s:o?}", "name", value_name_json(d, value),
                         "shape",
                         symbolic_shape_text(d->arena, tensor && !is_permuted(&tensor->layout)
                                                           ? tensor->shape
                                                           : value->shape),
                         "layout", layout_text(d, value), "memory", memory, "bytes",
                         (json_int_t)node_bytes(value), "stage",
                         producer ? json_integer(producer->position) : NULL));
    }
    return array;
}

NodeList stage_nodes(Arena *arena, const Stage *stage) {
    NodeList nodes = {0};
    Node *before[] = {stage->unpool, stage->feeder};
    for (int i = 0; i < COUNT_OF(before); i++)
        if (before[i])
            PUSH(arena, nodes, before[i]);
    FOR_EACH (node, stage->load_nodes)
        PUSH(arena, nodes, node);
    if (stage->anchor)
        PUSH(arena, nodes, stage->anchor);
    FOR_EACH (node, stage->store_nodes)
        PUSH(arena, nodes, node);
    return nodes;
}

// "conv1", "relu backward", "Adam"
static const char *op_text(Arena *arena, const Node *node) {
    if (node->phase == PHASE_UPDATE)
        return node->origin->kind;
    return arena_printf(arena, "%s%s", node->origin->name,
                        node->phase == PHASE_BACKWARD ? " backward" : "");
}

// What it computes, in the model's terms. Constants, which any layer may have made first, don't
// count.
static void add_model_terms(Describer *d, const Stage *stage, json_t *object) {
    json_t *ops = json_array(), *lines = json_array(), *layers = json_array();
    NodeList nodes = stage_nodes(d->arena, stage);
    const Origin *last = NULL;
    FOR_EACH (node, nodes) {
        if ((node_class(node) == CLASS_GENERATOR || node->op == OP_RESULT) && nodes.count > 1)
            continue;
        int layer = layer_of(&d->step->layers, node);
        // What the backward pass computes again counts as its own, and partial sums as their
        // reader's.
        Phase phase = node->phase > stage->phase ? node->phase : stage->phase;
        if (layer >= 0 && node->op != OP_SUM_PARTS)
            append_if_new(layers,
                          json_pack("{s:i, s:s}", "index", layer, "phase", phase_names[phase]));
        append_if_new(ops, json_text(op_text(d->arena, node)));
        if (node->origin != last && node->origin->call.file)
            append_if_new(lines, line_json(d, node->origin->call));
        last = node->origin;
    }
    json_object_set_new(object, "ops", ops);
    json_object_set_new(object, "lines", lines);
    json_object_set_new(object, "layers", layers);
}

static json_t *stage_json(Describer *d, const Stage *stage) {
    const StageOutline *seen = &d->outline->stages[stage->position];
    json_t *functions = json_array(), *after = json_array();
    FOR_EACH (call, seen->calls)
        if (call.routine == seen->main)
            append(functions, json_text(call.function));
    FOR_EACH (call, seen->calls)
        append_if_new(functions, json_text(call.function));
    FOR_EACH (earlier, stage->after)
        append_if_new(after, json_integer(earlier->position));
    json_t *object = json_pack(
        "{s:i, s:s, s:s, s:s, s:s, s:s, s:s?, s:s?, s:I, s:I, s:o, s:o, s:o, s:o, s:o}", "index",
        stage->position, "name", seen->name, "phase", phase_names[stage->phase], "anchor",
        stage->anchor ? op_table[stage->anchor->op].name : "map", "shape",
        symbolic_shape_text(d->arena, stage->shape), "algorithm", seen->main->template_name, "tile",
        seen->tile, "fallback", seen->fallback, "flops", (json_int_t)stage_flops(stage), "bytes",
        (json_int_t)stage_bytes(stage), "reads", values_json(d, stage->reads), "writes",
        values_json(d, stage->writes), "after", after, "functions", functions, "why_not_fused",
        json_text(d->step->fused ? why_own_stage(d->arena, d->outline, stage) : NULL));
    add_model_terms(d, stage, object);
    return object;
}

// What it reads of other kernels and leaves for them, each value once.
static int64_t kernel_bytes(const Describer *d, const Kernel *kernel, const Kernel **counted_by) {
    int64_t bytes = 0;
    FOR_EACH (stage, kernel->stages) {
        NodeList lists[] = {stage->writes, stage->reads};
        for (int i = 0; i < COUNT_OF(lists); i++) {
            FOR_EACH (value, lists[i]) {
                const Buffer *buffer = d->plan->buffer[value->id];
                bool stays = buffer && buffer->space != SPACE_WORKSPACE && !value->attr.partial;
                bytes += stays || counted_by[value->id] == kernel ? 0 : node_bytes(value);
                counted_by[value->id] = kernel;
            }
        }
    }
    return bytes;
}

static json_t *kernels_json(Describer *d) {
    json_t *kernels = json_array();
    const Kernel **counted_by = NEW_ARRAY(d->arena, const Kernel *, d->plan->graph->nodes.count);
    FOR_EACH (kernel, d->plan->kernels) {
        json_t *stages = json_array();
        int64_t flops = 0;
        FOR_EACH (stage, kernel->stages) {
            append(stages, stage_json(d, stage));
            flops += stage_flops(stage);
        }
        const KernelOutline *seen = &d->outline->kernels[kernel_at];
        const char *why = !kernel_at       ? NULL
                          : d->step->fused ? why_new_kernel(d->arena, d->outline, kernel_at)
                                           : "--no-fuse was given";
        append(kernels, json_pack("{s:i, s:s, s:s, s:s, s:o?, s:s?, s:I, s:I, s:o, s:o}", "number",
                                  kernel_at + 1, "name", seen->name, "function",
                                  kernel_function(d->outline, kernel_at), "kind",
                                  kernel->band ? "chain" : "shared", "band",
                                  kernel->band ? json_integer(kernel->band) : NULL, "launch",
                                  seen->launch, "flops", (json_int_t)flops, "bytes",
                                  (json_int_t)kernel_bytes(d, kernel, counted_by), "why_not_fused",
                                  json_text(why), "stages", stages));
    }
    return kernels;
}

static json_t *buffer_json(const Buffer *buffer, json_t *name, const Stage *owner) {
    return json_pack("{s:o, s:s, s:I, s:I, s:i, s:i, s:i}", "name", name, "memory",
                     memory_name(buffer), "offset", (json_int_t)buffer->offset, "bytes",
                     (json_int_t)buffer->bytes, "first", buffer->first, "last", buffer->last,
                     "stage", owner->position);
}

typedef LIST(const Buffer *) Buffers;

static bool is_among(Buffers buffers, const Buffer *buffer) {
    FOR_EACH (each, buffers)
        if (each == buffer)
            return true;
    return false;
}

static json_t *memory_json(Describer *d) {
    Buffers listed = {0}; // routines may share scratch
    json_t *buffers = json_array();
    FOR_EACH (stage, d->plan->stages) {
        const StageOutline *seen = &d->outline->stages[stage->position];
        FOR_EACH (value, stage->writes)
            if (d->plan->buffer[value->id])
                append(buffers,
                       buffer_json(d->plan->buffer[value->id], value_name_json(d, value), stage));
        FOR_EACH (call, seen->calls) {
            FOR_EACH (argument, call.routine->arguments) {
                const char *name = arena_printf(d->arena, "%s.%s", seen->name, argument.name);
                if (argument.kind != ARGUMENT_SCRATCH || !argument.scratch ||
                    is_among(listed, argument.scratch))
                    continue;
                PUSH(d->arena, listed, argument.scratch);
                append(buffers, buffer_json(argument.scratch, json_text(name), stage));
            }
        }
    }
    return json_pack("{s:I, s:I, s:I, s:o}", "state_bytes",
                     (json_int_t)d->step->emitted.state_bytes, "workspace_bytes",
                     (json_int_t)d->plan->workspace_bytes, "thread_bytes",
                     (json_int_t)d->plan->thread_bytes, "buffers", buffers);
}

static json_t *layers_json(Describer *d) {
    json_t *layers = json_array();
    FOR_EACH (call, d->step->layers.calls) {
        json_t *inputs = json_array();
        FOR_EACH (input, call.inputs)
            append(inputs, json_integer(input));
        append(layers, json_pack("{s:o, s:o, s:s, s:o, s:o, s:o}", "name",
                                 json_text(call.origin->name), "kind", json_text(call.origin->kind),
                                 "output", symbolic_shape_text(d->arena, call.output), "inputs",
                                 inputs, "call", line_json(d, call.origin->call), "definition",
                                 line_json(d, call.origin->definition)));
    }
    return layers;
}

json_t *describe_step(Arena *arena, const CompiledStep *step, bool with_files) {
    const Plan *plan = step->emitted.step.plan;
    Describer d = {arena,       step, &step->emitted.step, plan, find_images(arena, plan->graph),
                   .files = {0}};
    if (step->program->sources.count)
        file_number(&d, step->program->sources.items[0]);
    int64_t flops = 0;
    FOR_EACH (stage, plan->stages)
        flops += stage_flops(stage);
    json_t *document = json_pack(
        "{s:o, s:o, s:s, s:b, s:b, s:i, s:I}", "model", json_text(step->program->name), "file",
        json_text(step->program->file_name), "target", step->target, "gpu", step->on_gpu, "fused",
        step->fused, "batch", plan->graph->batch, "flops", (json_int_t)flops);
    json_object_set_new(document, "kernels", kernels_json(&d));
    json_object_set_new(document, "layers", layers_json(&d));
    json_object_set_new(document, "memory", memory_json(&d));
    json_t *files = json_array();
    FOR_EACH (lines, d.files)
        append(files, json_pack("{s:o, s:o*}", "name", json_text(base_name(lines.file->path)),
                                "text", with_files ? json_text(lines.file->text) : NULL));
    json_object_set_new(document, "files", files);
    return document;
}
