// The planning steps of exchange.h: when totals are taken, and which values travel together.
#include "passes/exchange.h"

#include <limits.h>

// Small messages cost a latency each, and the last bucket overlaps nothing. So aim at a few.
enum { BUCKETS_WANTED = 8, LEAST_BUCKET_BYTES = 1 << 20, MOST_BUCKET_BYTES = 25 << 20 };

static const Node *find_op(const Stage *stage, Op op) {
    FOR_EACH (node, stage->store_nodes)
        if (node->op == op)
            return node;
    return NULL;
}

// By position: whether the stage sends, or must be done before one that does.
static bool *find_urgent(const Plan *plan, StageList senders) {
    Arena *arena = plan->graph->arena;
    bool *urgent = NEW_ARRAY(arena, bool, plan->stages.count);
    StageList pending = {0};
    FOR_EACH (stage, senders)
        PUSH(arena, pending, stage);
    while (pending.count) {
        const Stage *stage = pending.items[--pending.count];
        if (urgent[stage->position])
            continue;
        urgent[stage->position] = true;
        FOR_EACH (earlier, stage->after)
            PUSH(arena, pending, earlier);
    }
    return urgent;
}

// The first to receive waits for every sender, and the rest wait for it.
void postpone_receives(Plan *plan) {
    Arena *arena = plan->graph->arena;
    StageList senders = {0};
    FOR_EACH (stage, plan->stages)
        if (find_op(stage, OP_SEND))
            PUSH(arena, senders, stage);
    const bool *urgent = find_urgent(plan, senders);
    Stage *first = NULL;
    FOR_EACH (stage, plan->stages) {
        if (urgent[stage->position] || !find_op(stage, OP_RECEIVE))
            continue;
        if (first) {
            PUSH(arena, stage->after, first);
            continue;
        }
        first = stage;
        FOR_EACH (sender, senders)
            PUSH(arena, stage->after, sender);
    }
}

// By the id of each OP_SEND, the kernel that receives it. Returns the bytes of them all.
static int64_t find_receivers(const Plan *plan, int *receivers) {
    int64_t bytes = 0;
    FOR_EACH (kernel, plan->kernels) {
        FOR_EACH (stage, kernel->stages) {
            const Node *receive = find_op(stage, OP_RECEIVE);
            if (receive) {
                receivers[node_base(receive->operands[0])->id] = kernel_at;
                bytes += node_bytes(receive);
            }
        }
    }
    return bytes;
}

static Bucket *open_bucket(Plan *plan) {
    Arena *arena = plan->graph->arena;
    Bucket *bucket = NEW(arena, Bucket);
    bucket->before = INT_MAX;
    bucket->buffer = NEW(arena, Buffer);
    *bucket->buffer = (Buffer){.space = SPACE_WORKSPACE, .first = INT_MAX};
    PUSH(arena, plan->buckets, bucket);
    PUSH(arena, plan->buffers, bucket->buffer);
    return bucket;
}

// The buffer that was planned for the value is left empty.
static void add_part(Arena *arena, Bucket *bucket, Buffer **slot, int sender, int receiver) {
    Buffer *whole = bucket->buffer, *part = NEW(arena, Buffer);
    *part = **slot;
    (*slot)->bytes = 0;
    *slot = part;
    part->offset = whole->bytes;
    whole->bytes += part->bytes;
    whole->first = part->first < whole->first ? part->first : whole->first;
    whole->last = part->last > whole->last ? part->last : whole->last;
    bucket->after = sender;
    bucket->before = receiver < bucket->before ? receiver : bucket->before;
    PUSH(arena, bucket->parts, part);
}

void gather_buckets(Plan *plan) {
    Arena *arena = plan->graph->arena;
    int *receivers = NEW_ARRAY(arena, int, plan->graph->nodes.count);
    int64_t enough = find_receivers(plan, receivers) / BUCKETS_WANTED;
    enough = enough < LEAST_BUCKET_BYTES ? LEAST_BUCKET_BYTES : enough;
    enough = enough > MOST_BUCKET_BYTES ? MOST_BUCKET_BYTES : enough;
    Bucket *bucket = NULL;
    FOR_EACH (kernel, plan->kernels) {
        if (bucket && (bucket->buffer->bytes >= enough || bucket->before <= kernel_at))
            bucket = NULL;
        FOR_EACH (stage, kernel->stages) {
            FOR_EACH (value, stage->writes) {
                if (value->op != OP_SEND)
                    continue;
                bucket = bucket ? bucket : open_bucket(plan);
                add_part(arena, bucket, &plan->buffer[value->id], kernel_at, receivers[value->id]);
            }
        }
    }
}

void settle_buckets(const Plan *plan) {
    FOR_EACH (bucket, plan->buckets)
        FOR_EACH (part, bucket->parts)
            part->offset += bucket->buffer->offset;
}
