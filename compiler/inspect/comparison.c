#include "inspect/comparison.h"

#include "inspect/format.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double loss;   // of the first step
    double update; // that it made
} Differences;

static double number_in(const json_t *array, size_t at) {
    return json_number_value(json_array_get(array, at));
}

// As a share of the longer; 0 if both are all zeros.
static double relative_distance(const json_t *a, const json_t *b) {
    double apart = 0, a_length = 0, b_length = 0;
    for (size_t i = 0; i < json_array_size(a); i++) {
        apart = hypot(apart, number_in(a, i) - number_in(b, i));
        a_length = hypot(a_length, number_in(a, i));
        b_length = hypot(b_length, number_in(b, i));
    }
    return apart > 0 ? apart / fmax(a_length, b_length) : 0;
}

// An adaptive optimizer moves a weight whose gradient is only rounding as far as any other, so the
// weights may differ much more than the optimizer's state, which follows the gradient, does.
static Differences differences(const Contender *fused, const json_t *other) {
    static const struct {
        const char *role;
        double adaptive_weight;
    } roles[] = {{"parameters", 0.1}, {"buffers", 1}, {"optimizer_state", 1}};
    const json_t *own = json_object_get(fused->start, "first_step");
    double a = number_at(own, "loss"), b = number_at(other, "loss");
    Differences found = {a == b ? 0 : fabs(a - b) / fmax(fabs(a), fabs(b)), 0};
    bool adaptive = fused->step.program->recipe.optimizer != OPTIMIZER_SGD;
    for (int i = 0; i < COUNT_OF(roles); i++)
        found.update =
            fmax(found.update, (adaptive ? roles[i].adaptive_weight : 1) *
                                   relative_distance(json_object_get(own, roles[i].role),
                                                     json_object_get(other, roles[i].role)));
    return found;
}

// Rounding can flip a ReLU, and a deep network magnifies that in its gradients. So a model is
// allowed a few times what it differs from itself by when its weights are nudged.
static Differences allowance(const Contender *fused) {
    enum { MARGIN = 4 };
    Differences own = differences(fused, json_object_get(fused->start, "nudged_step"));
    return (Differences){fmax(1e-4, MARGIN * own.loss), fmax(1e-2, MARGIN * own.update)};
}

void require_agreement(Session *session, const Contender *fused, const Contender *unfused) {
    Differences found = differences(fused, json_object_get(unfused->start, "first_step")),
                most = allowance(fused);
    if (!(found.loss <= most.loss && found.update <= most.update))
        fail_at(session, (Span){0},
                "fused and unfused disagree, so nothing was timed; please report it. The first "
                "step's loss differs by %.2g and its update by %.2g, of which %.2g and %.2g are "
                "allowed",
                found.loss, found.update, most.loss, most.update);
}

static json_t *differences_json(Differences differences) {
    return json_pack("{s:f, s:f}", "loss", differences.loss, "update", differences.update);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(Arena *arena, const json_t *numbers) {
    size_t count = json_array_size(numbers);
    double *sorted = NEW_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = number_in(numbers, i);
    qsort(sorted, count, sizeof *sorted, ascending);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

static json_t *contender_json(Arena *arena, const Contender *contender) {
    const Emitted *emitted = &contender->step.emitted;
    const Plan *plan = emitted->step.plan;
    double milliseconds = median(arena, contender->rounds), in_kernels = 0;
    FOR_EACH_IN (kernel, contender->profile, "kernels")
        in_kernels += number_at(kernel, "ms");
    int64_t for_workers =
        contender->step.on_gpu
            ? emitted->thread_bytes
            : plan->thread_bytes * (int64_t)number_at(contender->profile, "threads");
    return json_pack("{s:O?, s:f, s:O, s:f, s:i, s:f, s:I, s:I}", "threads",
                     contender->step.on_gpu ? NULL : json_object_get(contender->profile, "threads"),
                     "step_ms", milliseconds, "rounds_ms", contender->rounds, "samples_per_second",
                     1e3 * plan->graph->batch / milliseconds, "kernels", plan->kernels.count,
                     "kernels_ms", in_kernels, "state_bytes", (json_int_t)emitted->state_bytes,
                     "working_bytes", (json_int_t)plan->workspace_bytes + for_workers);
}

// Both plans are of the same graph. An unfused stage goes where fusion put its anchor, or else the
// last of its nodes that the fused step computes.
static int *find_hosts(Arena *arena, const Plan *fused, const Plan *unfused) {
    assert(fused->graph->nodes.count == unfused->graph->nodes.count);
    const Stage **host_of = NEW_ARRAY(arena, const Stage *, fused->graph->nodes.count);
    FOR_EACH (stage, fused->stages) {
        NodeList nodes = stage_nodes(arena, stage);
        FOR_EACH (node, nodes)
            host_of[node->id] = host_of[node->id] ? host_of[node->id] : stage;
    }
    int *hosts = NEW_ARRAY(arena, int, unfused->stages.count);
    FOR_EACH (stage, unfused->stages) {
        NodeList nodes = stage_nodes(arena, stage);
        if (stage->anchor)
            PUSH(arena, nodes, stage->anchor);
        FOR_EACH (node, nodes)
            if (host_of[node->id])
                hosts[stage->position] = host_of[node->id]->position;
    }
    return hosts;
}

static json_t *share_json(double amount, double milliseconds, double peak) {
    return amount > 0 && milliseconds > 0 && peak > 0
               ? json_real(1e3 * amount / milliseconds / peak)
               : json_null();
}

static json_t *kernel_times(const Contender *contender, size_t kernel) {
    return json_array_get(json_object_get(contender->profile, "kernels"), kernel);
}

static json_t *groups_json(Arena *arena, const Contender *fused, const Contender *unfused,
                           GcPeak peak) {
    const Plan *plan = fused->step.emitted.step.plan, *apart = unfused->step.emitted.step.plan;
    json_t **replaced = NEW_ARRAY(arena, json_t *, plan->stages.count); // by host
    FOR_EACH (stage, plan->stages)
        replaced[stage->position] = json_array();
    const int *hosts = find_hosts(arena, plan, apart);
    FOR_EACH (kernel, apart->kernels) {
        int position = kernel->stages.items[0]->position;
        json_array_append_new(replaced[hosts[position]],
                              json_pack("{s:s, s:f}", "name",
                                        unfused->step.emitted.step.stages[position].name, "ms",
                                        number_at(kernel_times(unfused, (size_t)kernel_at), "ms")));
    }

    json_t *groups = json_array(), *description = describe_step(arena, &fused->step, false);
    FOR_EACH_IN (kernel, description, "kernels") {
        json_t *times = kernel_times(fused, kernel_at), *stages = json_array();
        double before = 0, milliseconds = number_at(times, "ms"),
               flops = number_at(kernel, "flops"), bytes = number_at(kernel, "bytes");
        int count = 0;
        FOR_EACH_IN (stage, kernel, "stages") {
            json_t *own = replaced[(int)number_at(stage, "index")];
            for (size_t i = 0; i < json_array_size(own); i++, count++)
                before += number_at(json_array_get(own, i), "ms");
            json_t *timed = json_array_get(json_object_get(times, "stages"), stage_at);
            json_array_append_new(stages, json_pack("{s:O, s:O, s:O, s:O?, s:o}", "name",
                                                    json_object_get(stage, "name"), "algorithm",
                                                    json_object_get(stage, "algorithm"), "ops",
                                                    json_object_get(stage, "ops"), "ms",
                                                    json_object_get(timed, "ms"), "replaced", own));
        }
        json_array_append_new(
            groups,
            json_pack("{s:s, s:f, s:f, s:f, s:i, s:f, s:f, s:o, s:o, s:o}", "name",
                      text_at(kernel, "name"), "ms", milliseconds, "waiting_ms",
                      number_at(times, "waiting_ms"), "unfused_ms", before, "unfused_kernels",
                      count, "flops", flops, "bytes", bytes, "share_of_peak_flops",
                      share_json(flops, milliseconds, peak.flops), "share_of_peak_bytes",
                      share_json(bytes, milliseconds, peak.bytes), "stages", stages));
    }
    return groups;
}

json_t *compare_steps(Arena *arena, const Contender *fused, const Contender *unfused, GcPeak peak) {
    const Program *program = fused->step.program;
    json_t *a = contender_json(arena, fused), *b = contender_json(arena, unfused);
    Differences found = differences(fused, json_object_get(unfused->start, "first_step"));
    return json_pack(
        "{s:o, s:o, s:s, s:O, s:i, s:O, s:f, s:f, s:f, s:o, s:o, s:o?, s:o, s:o, s:o}", "model",
        json_text(program->name), "file", json_text(program->file_name), "target",
        fused->step.target, "device", json_object_get(fused->start, "device"), "batch",
        program->train->batch, "synthetic", json_object_get(fused->start, "synthetic"), "fused_ms",
        number_at(a, "step_ms"), "unfused_ms", number_at(b, "step_ms"), "speedup",
        number_at(b, "step_ms") / number_at(a, "step_ms"), "differences", differences_json(found),
        "allowed", differences_json(allowance(fused)), "peak",
        peak.flops > 0 ? json_pack("{s:f, s:f}", "flops", peak.flops, "bytes", peak.bytes) : NULL,
        "fused", a, "unfused", b, "groups", groups_json(arena, fused, unfused, peak));
}

static const char *time_text(Arena *arena, double milliseconds) {
    int decimals = milliseconds < 0.1 ? 4 : milliseconds < 10 ? 3 : milliseconds < 100 ? 2 : 1;
    return arena_printf(arena, "%.*f", decimals, milliseconds);
}

static const char *percent_text(Arena *arena, const json_t *object, const char *key) {
    const json_t *share = json_object_get(object, key);
    return json_is_number(share) ? arena_printf(arena, "%.0f%%", 100 * json_number_value(share))
                                 : "-";
}

static void print_totals(Text *out, const json_t *comparison) {
    Arena *arena = out->arena;
    Table table = {.arena = arena, .alignments = "lrrrrrrr"};
    ADD_ROW(&table, "", "ms a step", "range", "samples/s", "threads", "kernels", "working memory",
            "state");
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "unfused" : "fused";
        const json_t *own = json_object_get(comparison, name);
        double least = INFINITY, most = 0;
        FOR_EACH_IN (round, own, "rounds_ms") {
            least = fmin(least, json_number_value(round));
            most = fmax(most, json_number_value(round));
        }
        ADD_ROW(&table, name, time_text(arena, number_at(own, "step_ms")),
                arena_printf(arena, "%s-%s", time_text(arena, least), time_text(arena, most)),
                grouped(arena, llround(number_at(own, "samples_per_second"))),
                number_at(own, "threads") > 0 ? grouped(arena, (int64_t)number_at(own, "threads"))
                                              : "-",
                grouped(arena, (int64_t)number_at(own, "kernels")),
                amount_text(arena, number_at(own, "working_bytes"), "B"),
                amount_text(arena, number_at(own, "state_bytes"), "B"));
    }
    print_table(out, &table);
    text_printf(out, "fused runs at %.2fx the speed of unfused\n",
                number_at(comparison, "speedup"));
}

// "relu_forward 0.120, dropout_forward 0.031"
static const char *replaced_text(Arena *arena, const json_t *stage, double *total) {
    Text text = {.arena = arena};
    FOR_EACH_IN (kernel, stage, "replaced") {
        text_printf(&text, "%s%s", kernel_at ? ", " : "", text_at(kernel, "name"));
        *total += number_at(kernel, "ms");
    }
    return text_string(&text);
}

static void print_groups(Text *out, const json_t *comparison) {
    Arena *arena = out->arena;
    Table table = {.arena = arena, .alignments = "lrrrrrl"};
    ADD_ROW(&table, "group and stage", "ms", "unfused", "gain", "FLOP/s", "B/s", "in the place of");
    FOR_EACH_IN (group, comparison, "groups") {
        double own = number_at(group, "ms"), before = number_at(group, "unfused_ms");
        int count = (int)number_at(group, "unfused_kernels");
        ADD_ROW(&table, text_at(group, "name"), time_text(arena, own), time_text(arena, before),
                count && own > 0 ? arena_printf(arena, "%.2fx", before / own) : "-",
                percent_text(arena, group, "share_of_peak_flops"),
                percent_text(arena, group, "share_of_peak_bytes"),
                arena_printf(arena, "%d kernel%s", count, count == 1 ? "" : "s"));
        FOR_EACH_IN (stage, group, "stages") {
            double total = 0;
            const char *names = replaced_text(arena, stage, &total);
            bool timed = json_is_number(json_object_get(stage, "ms"));
            ADD_ROW(&table, arena_printf(arena, "  %s", text_at(stage, "name")),
                    timed ? time_text(arena, number_at(stage, "ms")) : "", time_text(arena, total),
                    "", "", "", names);
        }
    }
    print_table(out, &table);
}

const char *comparison_text(Arena *arena, const json_t *comparison) {
    Text out = {.arena = arena};
    const json_t *peak = json_object_get(comparison, "peak"),
                 *found = json_object_get(comparison, "differences");
    print_groups(&out, comparison);
    if (json_is_object(peak))
        text_printf(
            &out,
            "FLOP/s and B/s are shares of the measured peaks, %s and %s.\n"
            "A group passes 100%% if it skips arithmetic (Winograd, zeros) or works in cache.\n",
            amount_text(arena, number_at(peak, "flops"), "FLOP/s"),
            amount_text(arena, number_at(peak, "bytes"), "B/s"));
    text_printf(&out, "\n%s, from %s: batch %.0f, ", text_at(comparison, "model"),
                text_at(comparison, "file"), number_at(comparison, "batch"));
    text_puts(&out, text_at(comparison, text_at(comparison, "device") ? "device" : "target"));
    text_puts(&out, json_is_true(json_object_get(comparison, "synthetic"))
                        ? ", synthetic data (pass --data for real data)\n"
                        : "\n");
    text_printf(&out,
                "the two agree: the first step's loss differs by %.2g, its update by %.2g (%.2g is "
                "allowed)\n\n",
                number_at(found, "loss"), number_at(found, "update"),
                number_at(json_object_get(comparison, "allowed"), "update"));
    print_totals(&out, comparison);
    return text_string(&out);
}
