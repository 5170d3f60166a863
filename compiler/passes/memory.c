// The static memory plan: every buffer gets an offset, and shares it with others that are never in
// use at the same time. A value that stays inside one chain needs room for a band only.
#include "passes/exchange.h"

#include <stdlib.h>

typedef LIST(Buffer *) BufferList;

// Workers are only in step at a kernel's ends, so what they all see is held from end to end.
static void hold(Buffer *buffer, const Stage *stage, bool for_whole_kernel) {
    const StageList *stages = &stage->kernel->stages;
    int first = for_whole_kernel ? stages->items[0]->position : stage->position;
    int last = for_whole_kernel ? stages->items[stages->count - 1]->position : stage->position;
    if (first < buffer->first)
        buffer->first = first;
    if (last > buffer->last)
        buffer->last = last;
}

void hold_for_kernel(Buffer *buffer, const Stage *stage) {
    hold(buffer, stage, true);
}

void hold_for_good(Buffer *buffer, const Plan *plan) {
    buffer->first = 0;
    buffer->last = plan->stages.count - 1;
}

Buffer *plan_scratch(Plan *plan, const Stage *stage, Space space, int64_t bytes) {
    Buffer *buffer = NEW(plan->graph->arena, Buffer);
    *buffer =
        (Buffer){space, padded_bytes(plan->rules, bytes), 0, stage->position, stage->position};
    hold(buffer, stage, space == SPACE_WORKSPACE);
    PUSH(plan->graph->arena, plan->buffers, buffer);
    return buffer;
}

static void add_value_buffers(Plan *plan) {
    Arena *arena = plan->graph->arena;
    bool *leaves_kernel = NEW_ARRAY(arena, bool, plan->graph->nodes.count);
    FOR_EACH (stage, plan->stages)
        FOR_EACH (value, stage->reads)
            if (plan->producer[value->id] && plan->producer[value->id]->kernel != stage->kernel)
                leaves_kernel[value->id] = true;

    plan->buffer = NEW_ARRAY(arena, Buffer *, plan->graph->nodes.count);
    FOR_EACH (stage, plan->stages) {
        FOR_EACH (value, stage->writes) {
            if (node_class(value) == CLASS_EFFECT)
                continue;
            int64_t bytes = node_bytes(value);
            if (!leaves_kernel[value->id])
                bytes = bytes / plan->graph->batch * stage->kernel->band;
            bool for_all = leaves_kernel[value->id] && !value->attr.partial;
            Buffer *buffer =
                plan_scratch(plan, stage, for_all ? SPACE_WORKSPACE : SPACE_TEAM, bytes);
            hold(buffer, stage, leaves_kernel[value->id]);
            plan->buffer[value->id] = buffer;
        }
        FOR_EACH (value, stage->reads)
            if (plan->buffer[value->id])
                hold(plan->buffer[value->id], stage, leaves_kernel[value->id]);
    }
}

// `offset` holds the order of creation until the buffer is placed, which makes the sort stable.
static int larger_first(const void *left, const void *right) {
    const Buffer *a = *(Buffer *const *)left, *b = *(Buffer *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

// Each buffer, from the largest down, takes the lowest gap that is free for all of its life.
static int64_t place(Arena *arena, BufferList buffers, bool reuse) {
    if (!buffers.count)
        return 0;
    for (int i = 0; i < buffers.count; i++)
        buffers.items[i]->offset = i;
    qsort(buffers.items, (size_t)buffers.count, sizeof(Buffer *), larger_first);

    Buffer **by_offset = NEW_ARRAY(arena, Buffer *, buffers.count);
    int64_t total = 0;
    for (int placed = 0; placed < buffers.count; placed++) {
        Buffer *buffer = buffers.items[placed];
        buffer->offset = 0;
        for (int i = 0; i < placed && by_offset[i]->offset < buffer->offset + buffer->bytes; i++) {
            const Buffer *other = by_offset[i];
            bool clashes = !reuse || (other->first <= buffer->last && buffer->first <= other->last);
            if (clashes && other->offset + other->bytes > buffer->offset)
                buffer->offset = other->offset + other->bytes;
        }
        int slot = placed;
        for (; slot > 0 && by_offset[slot - 1]->offset > buffer->offset; slot--)
            by_offset[slot] = by_offset[slot - 1];
        by_offset[slot] = buffer;
        if (buffer->offset + buffer->bytes > total)
            total = buffer->offset + buffer->bytes;
    }
    return total;
}

void plan_memory(Plan *plan, bool reuse) {
    Arena *arena = plan->graph->arena;
    add_value_buffers(plan);
    gather_buckets(plan);
    BufferList in_workspace = {0}, per_thread = {0};
    FOR_EACH (buffer, plan->buffers) {
        BufferList *list = buffer->space == SPACE_WORKSPACE ? &in_workspace : &per_thread;
        PUSH(arena, *list, buffer);
    }
    plan->workspace_bytes = place(arena, in_workspace, reuse);
    plan->thread_bytes = place(arena, per_thread, reuse);
    settle_buckets(plan);
}
