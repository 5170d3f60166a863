// The second level of fusion: orders the stages and groups them into kernels.
//
// The earliest stage that is ready starts a kernel. If it can run on a band of samples, the kernel
// is a chain and takes every such stage that becomes ready, so values pass between them in cache.
// Otherwise it takes the other ready stages that need the whole batch, with no barrier among them.
#include "passes/plan.h"

#include <assert.h>

// A longer band gains nothing, and a chain's stages share the first-level cache.
enum { LONGEST_USEFUL_BAND = 32 };

// What a stage, or a chain, asks of its band.
typedef struct {
    int least_band;       // 0 if it can't run in bands
    int64_t sample_bytes; // the most that one stage touches for a sample
} Demand;

typedef struct {
    const TargetRules *rules;
    Arena *arena;
    StageList ready;
    int *waiting_for;     // by the stage's first position
    StageList *followers; // likewise
} Pass;

static int64_t batched_bytes(NodeList values) {
    int64_t bytes = 0;
    FOR_EACH (value, values)
        if (value->shape.batched)
            bytes += node_bytes(value) / value->shape.dims[0];
    return bytes;
}

static Demand demand_of(const Pass *pass, const Stage *stage) {
    Demand demand = {0, batched_bytes(stage->reads) + batched_bytes(stage->writes)};
    const Node *anchor = stage->feeder ? stage->feeder : stage->anchor;
    int64_t most = pass->rules->most_chained_bytes;
    if (most && demand.sample_bytes > most)
        return demand;
    if (stage->shape.batched || (anchor && anchor->attr.partial))
        demand.least_band = anchor ? pass->rules->least_band(pass->rules, anchor) : 1;
    return demand;
}

static Demand joint_demand(Demand a, Demand b) {
    return (Demand){a.least_band > b.least_band ? a.least_band : b.least_band,
                    a.sample_bytes > b.sample_bytes ? a.sample_bytes : b.sample_bytes};
}

static int64_t least_bytes(Demand demand) {
    return demand.least_band * demand.sample_bytes;
}

// A stage that wants many samples must not push one with large samples out of the cache.
static bool fits_chain(const Pass *pass, Demand chain, Demand stage) {
    int64_t bytes = least_bytes(joint_demand(chain, stage));
    return stage.least_band && (bytes <= 2 * pass->rules->band_bytes ||
                                bytes == least_bytes(chain) || bytes == least_bytes(stage));
}

// Removes and returns the earliest ready stage that can join `chain`; any stage if that is null.
static Stage *take_ready(Pass *pass, const Demand *chain) {
    int best = -1;
    for (int i = 0; i < pass->ready.count; i++) {
        Stage *stage = pass->ready.items[i];
        if (best >= 0 && stage->position > pass->ready.items[best]->position)
            continue;
        Demand demand = demand_of(pass, stage);
        if (!chain || (chain->least_band ? fits_chain(pass, *chain, demand) : !demand.least_band))
            best = i;
    }
    if (best < 0)
        return NULL;
    Stage *stage = pass->ready.items[best];
    pass->ready.items[best] = pass->ready.items[--pass->ready.count];
    return stage;
}

static void release_followers(Pass *pass, const Stage *stage) {
    FOR_EACH (follower, pass->followers[stage->position])
        if (--pass->waiting_for[follower->position] == 0)
            PUSH(pass->arena, pass->ready, follower);
}

static int choose_band(const Pass *pass, Demand demand, int batch) {
    int64_t band = pass->rules->band_bytes / (demand.sample_bytes + 1);
    if (band > LONGEST_USEFUL_BAND)
        band = LONGEST_USEFUL_BAND;
    if (band < demand.least_band)
        band = demand.least_band;
    return band < batch ? (int)band : batch;
}

static Kernel *grow_kernel(Pass *pass, int batch, bool fuse) {
    Kernel *kernel = NEW(pass->arena, Kernel);
    Demand demand = {0};
    for (Stage *stage = take_ready(pass, NULL); stage;
         stage = fuse ? take_ready(pass, &demand) : NULL) {
        stage->kernel = kernel;
        PUSH(pass->arena, kernel->stages, stage);
        demand = joint_demand(demand, demand_of(pass, stage));
        if (demand.least_band)
            release_followers(pass, stage);
    }
    if (demand.least_band)
        kernel->band = choose_band(pass, demand, batch);
    else
        FOR_EACH (stage, kernel->stages)
            release_followers(pass, stage);
    return kernel;
}

void form_kernels(const PassContext *context, Plan *plan, bool fuse) {
    Arena *arena = plan->graph->arena;
    Pass pass = {.rules = context->rules,
                 .arena = arena,
                 .waiting_for = NEW_ARRAY(arena, int, plan->stages.count),
                 .followers = NEW_ARRAY(arena, StageList, plan->stages.count)};
    FOR_EACH (stage, plan->stages) {
        pass.waiting_for[stage->position] = stage->after.count;
        FOR_EACH (earlier, stage->after)
            PUSH(arena, pass.followers[earlier->position], stage);
        if (!stage->after.count)
            PUSH(arena, pass.ready, stage);
    }
    while (pass.ready.count)
        PUSH(arena, plan->kernels, grow_kernel(&pass, plan->graph->batch, fuse));

    int position = 0;
    FOR_EACH (kernel, plan->kernels) {
        FOR_EACH (stage, kernel->stages) {
            stage->position = position;
            plan->stages.items[position++] = stage;
        }
    }
    assert(position == plan->stages.count);
}
