#include "inspect/summary.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <uniwidth.h>

enum { COLUMNS = 5, FIRST_NUMBER_COLUMN = 3 };

typedef struct {
    const char *cells[COLUMNS];
} Row;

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

// "1,199,882"
static const char *grouped(Arena *arena, int64_t number) {
    if (number < 1000)
        return arena_printf(arena, "%d", (int)number);
    return arena_printf(arena, "%s,%03d", grouped(arena, number / 1000), (int)(number % 1000));
}

static const char *memory_text(Arena *arena, int64_t bytes) {
    return bytes < 1000000 ? arena_printf(arena, "%.1f kB", (double)bytes / 1e3)
                           : arena_printf(arena, "%.1f MB", (double)bytes / 1e6);
}

static int screen_width(const char *text) {
    return u8_strwidth((const uint8_t *)text, "UTF-8");
}

static void print_table(Text *out, const Row *rows, int count) {
    int widths[COLUMNS] = {0};
    for (const Row *row = rows; row < rows + count; row++)
        for (int column = 0; column < COLUMNS; column++)
            if (screen_width(row->cells[column]) > widths[column])
                widths[column] = screen_width(row->cells[column]);
    for (const Row *row = rows; row < rows + count; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            const char *cell = row->cells[column];
            int gap = widths[column] - screen_width(cell);
            bool is_number = column >= FIRST_NUMBER_COLUMN;
            text_printf(out, "%*s%s%*s%s", is_number ? gap : 0, "", cell, is_number ? 0 : gap, "",
                        column + 1 < COLUMNS ? "  " : "\n");
        }
    }
}

const char *summary_table(Arena *arena, const Summary *summary) {
    LIST(Row) rows = {0};
    PUSH(arena, rows, (Row){{"layer", "kind", "output", "parameters", "FLOPs/sample"}});
    FOR_EACH (layer, summary->layers)
        PUSH(arena, rows,
             (Row){{layer.name, layer.kind, shape_text(arena, layer.output),
                    grouped(arena, layer.parameters), grouped(arena, layer.flops)}});
    PUSH(arena, rows,
         (Row){{"total", summary->model, "", grouped(arena, summary->parameters),
                grouped(arena, summary->flops)}});

    Text out = {.arena = arena};
    print_table(&out, rows.items, rows.count);
    text_printf(&out, "\ntrainable parameters: %s\n",
                grouped(arena, summary->trainable_parameters));
    const Emitted *plan = summary->plan;
    if (plan) {
        text_printf(&out, "kernels in a step: %d\n", plan->step_kernels);
        text_printf(
            &out, "planned memory: %s of weights and optimizer state, %s of workspace, %s for %s\n",
            memory_text(arena, plan->state_bytes), memory_text(arena, plan->workspace_bytes),
            memory_text(arena, plan->thread_bytes),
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

static int append_json(const char *bytes, size_t length, void *text) {
    text_append(text, bytes, length);
    return 0;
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
    Text out = {.arena = session->arena};
    complete = complete && json_dump_callback(root, append_json, &out, 0) == 0;
    json_decref(root);
    if (!complete)
        fail_at(session, (Span){0}, "a name in the model is not UTF-8, which JSON requires");
    text_puts(&out, "\n");
    return text_string(&out);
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
