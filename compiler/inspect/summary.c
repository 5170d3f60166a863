#include "inspect/summary.h"

#include "inspect/document.h"
#include "inspect/format.h"

#include <stdlib.h>
#include <string.h>

// Finds the layer that a node belongs to.
typedef struct {
    uintptr_t origin;
    int layer;
} LayerKey;

static int compare_keys(const void *left, const void *right) {
    const LayerKey *a = left, *b = right;
    return (a->origin > b->origin) - (a->origin < b->origin);
}

static int64_t count_parameters(const Program *program, bool only_trainable) {
    int64_t count = 0;
    FOR_EACH (tensor, program->tensors)
        if (tensor->role == ROLE_PARAMETER && (tensor->requires_grad || !only_trainable))
            count += shape_elements(tensor->shape);
    return count;
}

Summary summarize(Arena *arena, const Program *program) {
    Summary summary = {.model = program->name,
                       .parameters = count_parameters(program, false),
                       .trainable_parameters = count_parameters(program, true)};
    size_t layer_count = (size_t)program->layers.count;
    LayerKey *keys = NEW_ARRAY(arena, LayerKey, layer_count);
    FOR_EACH (layer, program->layers) {
        keys[summary.layers.count] = (LayerKey){(uintptr_t)layer.origin, summary.layers.count};
        PUSH(arena, summary.layers,
             (LayerSummary){layer.origin->name, layer.origin->kind, layer.output, layer.parameters,
                            0});
    }
    qsort(keys, layer_count, sizeof *keys, compare_keys);

    FOR_EACH (node, program->train->nodes) {
        int64_t flops = node_flops(node) / program->train->batch;
        summary.flops += flops;
        LayerKey wanted = {.origin = (uintptr_t)node->origin};
        const LayerKey *key = bsearch(&wanted, keys, layer_count, sizeof *keys, compare_keys);
        if (key && summary.layers.items)
            summary.layers.items[key->layer].flops += flops;
    }
    return summary;
}

const char *summary_table(Arena *arena, const Summary *summary) {
    Table table = {.arena = arena, .alignments = "lllrr"};
    ADD_ROW(&table, "layer", "kind", "output", "parameters", "FLOPs/sample");
    FOR_EACH (layer, summary->layers)
        ADD_ROW(&table, layer.name, layer.kind, shape_text(arena, layer.output),
                grouped(arena, layer.parameters), grouped(arena, layer.flops));
    ADD_ROW(&table, "total", summary->model, "", grouped(arena, summary->parameters),
            grouped(arena, summary->flops));

    Text out = {.arena = arena};
    print_table(&out, &table);
    text_printf(&out, "\ntrainable parameters: %s\n",
                grouped(arena, summary->trainable_parameters));
    const Emitted *plan = summary->plan;
    if (plan) {
        text_printf(&out, "kernels in a step: %d\n", plan->step_kernels);
        text_printf(
            &out, "planned memory: %s of weights and optimizer state, %s of workspace, %s for %s\n",
            amount_text(arena, (double)plan->state_bytes, "B"),
            amount_text(arena, (double)plan->workspace_bytes, "B"),
            amount_text(arena, (double)plan->thread_bytes, "B"),
            summary->on_gpu ? "the blocks of a launch" : "each thread");
    }
    return text_string(&out);
}

static json_t *layer_json(const LayerSummary *layer) {
    json_t *output = json_array();
    for (int axis = 0; axis < layer->output.rank; axis++)
        json_array_append_new(output, json_integer(layer->output.dims[axis]));
    return json_pack("{s:s, s:s, s:o, s:I, s:I}", "name", layer->name, "kind", layer->kind,
                     "output", output, "parameters", (json_int_t)layer->parameters, "flops",
                     (json_int_t)layer->flops);
}

static json_t *memory_json(const Emitted *plan, bool on_gpu) {
    return json_pack("{s:I, s:I, s:I}", "state_bytes", (json_int_t)plan->state_bytes,
                     "workspace_bytes", (json_int_t)plan->workspace_bytes,
                     on_gpu ? "block_bytes" : "thread_bytes", (json_int_t)plan->thread_bytes);
}

const char *summary_json(Session *session, const Summary *summary) {
    json_t *layers = json_array();
    bool complete = true;
    FOR_EACH (layer, summary->layers)
        complete = complete && json_array_append_new(layers, layer_json(&layer)) == 0;
    const Emitted *plan = summary->plan;
    json_t *root =
        json_pack("{s:s, s:I, s:I, s:I, s:o?, s:o?, s:o}", "model", summary->model, "parameters",
                  (json_int_t)summary->parameters, "trainable_parameters",
                  (json_int_t)summary->trainable_parameters, "flops", (json_int_t)summary->flops,
                  "step_kernels", plan ? json_integer(plan->step_kernels) : NULL, "memory",
                  plan ? memory_json(plan, summary->on_gpu) : NULL, "layers", layers);
    const char *text = document_text(session->arena, root);
    json_decref(root);
    if (!complete || !text)
        fail_at(session, (Span){0}, "a name in the model is not UTF-8, which JSON requires");
    return arena_printf(session->arena, "%s\n", text);
}

const char *recipe_text(Arena *arena, const Program *program) {
    Text out = {.arena = arena};
    text_printf(&out, "%s: %s, %s parameters\n", program->file_name, program->name,
                grouped(arena, count_parameters(program, false)));
    int width = 0;
    FOR_EACH (line, program->recipe.lines)
        if (screen_width(line.topic) > width)
            width = screen_width(line.topic);
    FOR_EACH (line, program->recipe.lines)
        text_printf(&out, "  %-*s  %s%s\n", width, line.topic, line.text,
                    line.is_default ? " (default)" : "");
    return text_string(&out);
}
