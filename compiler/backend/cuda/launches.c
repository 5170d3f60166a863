// From the plan's kernels to launches: which stages share one, their blocks, and which launches
// can run the same code.
#include "backend/cuda/launches.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_CHAIN_SHARED_BYTES = 48 << 10 };

static int64_t batched_bytes(NodeList values) {
    int64_t bytes = 0;
    FOR_EACH (value, values)
        bytes += value->shape.batched ? node_bytes(value) : 0;
    return bytes;
}

// Whether it runs for several times as long as a launch takes.
static bool is_large(const Stage *stage) {
    return stage_flops(stage) >= INT64_C(2000000000) ||
           batched_bytes(stage->reads) + batched_bytes(stage->writes) >= 16 << 20;
}

static Kernel *add_kernel(Plan *plan) {
    Kernel *kernel = NEW(plan->graph->arena, Kernel);
    PUSH(plan->graph->arena, plan->kernels, kernel);
    return kernel;
}

// The latest kernel, if small stages that are no products can join it: none of them waits for it.
static Kernel *kernel_to_join(const Plan *plan, const Kernel *whole) {
    Kernel *latest = plan->kernels.count ? plan->kernels.items[plan->kernels.count - 1] : NULL;
    if (!latest || latest->band || whole->band)
        return NULL;
    FOR_EACH (stage, whole->stages) {
        if (is_large(stage) || stage_is_tiled(stage))
            return NULL;
        FOR_EACH (earlier, stage->after)
            if (earlier->kernel == latest)
                return NULL;
    }
    return latest;
}

static void separate(Plan *plan, const Kernel *whole, bool fuse) {
    const Stage *first_large = NULL;
    FOR_EACH (stage, whole->stages)
        if (!whole->band && !first_large && is_large(stage))
            first_large = stage;
    Kernel *first = fuse ? kernel_to_join(plan, whole) : NULL, *small_products = NULL;
    first = first ? first : add_kernel(plan);
    first->band = whole->band;
    FOR_EACH (stage, whole->stages) {
        stage->kernel = first;
        if (first_large && stage != first_large && is_large(stage))
            stage->kernel = add_kernel(plan);
        else if (first_large && stage_is_tiled(stage) && !stage_is_tiled(first_large))
            stage->kernel = small_products = small_products ? small_products : add_kernel(plan);
        PUSH(plan->graph->arena, stage->kernel->stages, stage);
    }
}

void separate_large_stages(Plan *plan, bool fuse) {
    __typeof__(plan->kernels) wholes = plan->kernels;
    plan->kernels = (__typeof__(wholes)){0};
    FOR_EACH (whole, wholes)
        separate(plan, whole, fuse);
    int position = 0;
    FOR_EACH (kernel, plan->kernels) {
        FOR_EACH (stage, kernel->stages) {
            stage->position = position;
            plan->stages.items[position++] = stage;
        }
    }
}

static void plan_chain(Launch *launch, const Plan *plan) {
    StageList stages = launch->kernel->stages;
    int64_t bytes = 0;
    FOR_EACH (stage, stages) {
        FOR_EACH (value, stage->writes) {
            const Buffer *buffer = plan->buffer[value->id];
            if (buffer && buffer->space == SPACE_TEAM)
                bytes = larger(bytes, buffer->offset + buffer->bytes);
        }
    }
    *(bytes <= MOST_CHAIN_SHARED_BYTES ? &launch->shared_bytes : &launch->block_bytes) = bytes;
    launch->blocks[0] = plan->graph->batch;
}

// About how long one of its blocks runs. Those that run longest must start first.
static double block_cycles(const Lowering *lowering) {
    Tiling best = lowering->tilings[0];
    if (!lowering->useful_tilings)
        return lowering->parts != NULL;
    return best.cycles / (double)divide_up(best.tiles * best.splits, MULTIPROCESSORS);
}

static void plan_ranges(Session *session, Launch *launch) {
    Lowering **stages = launch->stages.items;
    assert(launch->stages.count > 0);
    for (int i = 0; i < launch->stages.count; i++) {
        Lowering *next = stages[i];
        int at = i;
        for (; at > 0 && block_cycles(stages[at - 1]) < block_cycles(next); at--)
            stages[at] = stages[at - 1];
        stages[at] = next;
    }
    launch->variants = (int)larger(1, stages[0]->useful_tilings);
    for (int v = 0; v < launch->variants; v++) {
        FOR_EACH (lowering, launch->stages) {
            Tiling t = lowering->tilings[v];
            launch->blocks[v] += lowering->useful_tilings ? t.tiles * t.splits : lowering->blocks;
            if (launch->blocks[v] > INT32_MAX)
                fail_at(session, lowering->stage->origin->call,
                        "%s needs more than a GPU's %d blocks in one launch; use a smaller batch",
                        lowering->stage->origin->name, INT32_MAX);
        }
    }
}

int slot_of_memory(const Launch *launch, const void *memory) {
    FOR_EACH (slot, launch->slots)
        if (slot.memory == memory)
            return slot_at;
    return -1;
}

static void describe_slot(Text *out, Launch *launch, Slot slot) {
    if (slot_of_memory(launch, slot.memory) < 0)
        PUSH(out->arena, launch->slots, slot);
    text_printf(out, "slot %d", slot_of_memory(launch, slot.memory));
}

static void describe_routine(Text *out, const Plan *plan, Launch *launch, const Routine *routine) {
    text_printf(out, "%s %s", routine->template_name, text_string(&routine->constants));
    FOR_EACH (argument, routine->arguments) {
        const Node *node = argument.node;
        const Buffer *buffer = node ? plan->buffer[node->id] : argument.scratch;
        text_printf(out, "\n%s", argument.type);
        if (buffer) {
            describe_slot(out, launch, (Slot){buffer, buffer->offset});
        } else if (node && node->attr.tensor) {
            text_puts(out, "state ");
            describe_slot(out, launch, (Slot){node->attr.tensor, node->attr.tensor->offset});
        } else if (argument.kind == ARGUMENT_SCALAR && node) {
            text_puts(out, scalar_text(out->arena, node->attr.scalar));
        } else if (node) {
            text_printf(out, "node %d", node->id);
        }
    }
}

// All that the kernel's code depends on but the offsets of its memory, which go in its slots.
static const char *describe(const Plan *plan, Launch *launch) {
    Text out = {.arena = plan->graph->arena};
    FOR_EACH (lowering, launch->stages) {
        text_printf(&out, "\n%" PRId64 " %" PRId64 " %" PRId64 " %s", lowering->blocks,
                    lowering->tickets, lowering->routine.rows_without_batch, lowering->hooks);
        for (int v = 0; v < launch->variants && lowering->useful_tilings; v++)
            text_puts(&out, tiling_type(out.arena, lowering->tilings[v]));
        describe_routine(&out, plan, launch, &lowering->routine);
        FOR_EACH (rider, lowering->riders) {
            text_puts(&out, rider->rider_hooks);
            describe_routine(&out, plan, launch, &rider->rider);
        }
        if (lowering->parts)
            describe_slot(&out, launch, (Slot){lowering->parts, lowering->parts->offset});
    }
    return text_string(&out);
}

// A deep network repeats its blocks, and nvcc's time goes with the number of kernels.
static void find_repeats(const Plan *plan, LaunchList launches) {
    enum { MOST_OFFSETS = 40 }; // as in templates/cuda/host/launch_plan.h
    LIST(const char *) seen = {0};
    LIST(Launch *) originals = {0};
    FOR_EACH (launch, launches) {
        if (launch->kernel->band || launch->stages.count > MOST_OFFSETS)
            continue;
        const char *text = describe(plan, launch);
        if (launch->slots.count > MOST_OFFSETS)
            continue;
        int same = 0;
        while (same < seen.count && strcmp(seen.items[same], text) != 0)
            same++;
        if (same == seen.count) {
            PUSH(plan->graph->arena, seen, text);
            PUSH(plan->graph->arena, originals, launch);
        } else {
            launch->original = originals.items[same];
            launch->takes_offsets = originals.items[same]->takes_offsets = true;
        }
    }
}

LaunchList plan_launches(Session *session, const Plan *plan, Lowering *lowerings) {
    Arena *arena = plan->graph->arena;
    LaunchList launches = {0};
    FOR_EACH (kernel, plan->kernels) {
        Launch *launch = NEW(arena, Launch);
        *launch = (Launch){kernel, .number = kernel_at + 1, .variants = 1};
        FOR_EACH (stage, kernel->stages)
            PUSH(arena, launch->stages, &lowerings[stage->position]);
        if (kernel->band)
            plan_chain(launch, plan);
        else
            plan_ranges(session, launch);
        PUSH(arena, launches, launch);
    }
    find_repeats(plan, launches);
    return launches;
}
