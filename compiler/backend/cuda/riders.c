// A sum or variance over the batch is taken in two halves where it can be. Its load hook rides on
// the stage that makes the values, so that they are not read again, and its own stage only
// finishes.
#include "backend/cuda/algorithms.h"

enum { MOST_RIDERS = 4 };

// With one row for each sample, there is too little to read for it to matter.
static bool could_ride(const Node *total) {
    return total && (total->op == OP_SUM || total->op == OP_VARIANCE) && node_sums_batch(total) &&
           shape_sample_elements(total->operands[0]->shape) > shape_elements(total->shape);
}

static bool can_carry(const Stage *stage, const Node *total) {
    static const bool takes_riders[OP_COUNT] = {
        [OP_CONV] = true,  [OP_CONV_INPUT_GRAD] = true, [OP_MAX_POOL] = true, [OP_UNPOOL] = true,
        [OP_SLICE] = true, [OP_CONCAT] = true,          [OP_PAD] = true,      [OP_PERMUTE] = true};
    return !stage->kernel->band && !stage->feeder &&
           (!stage->anchor || takes_riders[stage->anchor->op]) &&
           shape_same_size(stage->shape, total->operands[0]->shape) &&
           shape_columns(stage->shape) == shape_elements(total->shape);
}

// The last stage that the load hook needs, if all the others are done before that one's launch.
static Stage *last_producer(const Plan *plan, const Stage *stage) {
    Stage *last = NULL;
    FOR_EACH (value, stage->load_reads) {
        Stage *producer = plan->producer[value->id];
        if (producer && (!last || producer->position > last->position))
            last = producer;
    }
    FOR_EACH (value, stage->load_reads) {
        const Stage *producer = plan->producer[value->id];
        if (last && producer && producer != last && producer->kernel == last->kernel)
            return NULL;
    }
    return last;
}

static bool is_among(NodeList values, const Node *value) {
    FOR_EACH (each, values)
        if (each == value)
            return true;
    return false;
}

// What the carrier makes must keep a reader, or it would get no memory.
static void move_reads(const Plan *plan, Stage *total, Stage *carrier, int *readers) {
    int kept = 0;
    FOR_EACH (value, total->reads) {
        bool rides = is_among(total->load_reads, value),
             is_made = plan->producer[value->id] == carrier;
        if (rides && !is_made && !is_among(carrier->reads, value)) {
            PUSH(plan->graph->arena, carrier->reads, value);
            readers[value->id]++;
            if (plan->producer[value->id])
                PUSH(plan->graph->arena, carrier->after, plan->producer[value->id]);
        }
        // Nothing of the batch's size can be the store hook's.
        if (rides && value->shape.batched && readers[value->id] > 1)
            readers[value->id]--;
        else
            total->reads.items[kept++] = value;
    }
    total->reads.count = kept;
}

Stage **place_riders(Plan *plan, bool fuse) {
    Arena *arena = plan->graph->arena;
    Stage **carriers = NEW_ARRAY(arena, Stage *, plan->graph->nodes.count);
    int *readers = NEW_ARRAY(arena, int, plan->graph->nodes.count);
    int *riders = NEW_ARRAY(arena, int, plan->stages.count);
    FOR_EACH (stage, plan->stages)
        FOR_EACH (value, stage->reads)
            readers[value->id]++;
    FOR_EACH (stage, plan->stages) {
        Stage *last = fuse && could_ride(stage->anchor) ? last_producer(plan, stage) : NULL;
        if (last && can_carry(last, stage->anchor) && riders[last->position]++ < MOST_RIDERS) {
            carriers[stage->anchor->id] = last;
            move_reads(plan, stage, last, readers);
        }
    }
    return carriers;
}
