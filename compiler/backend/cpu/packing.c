#include "backend/cpu/packing.h"

#include <string.h>

typedef LIST(const Lowering *) Packers;

static Argument *packed_of(const Routine *routine) {
    Argument *argument = routine->arguments.items;
    while (strcmp(argument->name, "packed") != 0)
        argument++;
    return argument;
}

static const Lowering *find_alike(Packers earlier, const Routine *prepare) {
    FOR_EACH (packer, earlier)
        if (strcmp(packer->prepare.template_name, prepare->template_name) == 0 &&
            strcmp(text_string(&packer->prepare.constants), text_string(&prepare->constants)) == 0)
            return packer;
    return NULL;
}

void share_packed_weights(Plan *plan, Lowering *lowerings) {
    Arena *arena = plan->graph->arena;
    Packers *by_weight = NEW_ARRAY(arena, Packers, plan->graph->nodes.count);
    FOR_EACH (stage, plan->stages) {
        Lowering *lowering = &lowerings[stage->position];
        if (!lowering->prepare.template_name || lowering->condition)
            continue;
        Packers *packers = &by_weight[stage->inputs.items[stage->inputs.count - 1]->id];
        const Lowering *first = find_alike(*packers, &lowering->prepare);
        if (!first) {
            PUSH(arena, *packers, lowering);
            continue;
        }
        lowering->packed->bytes = 0;
        packed_of(&lowering->main)->scratch = first->packed;
        hold_for_kernel(first->packed, stage);
        lowering->prepare = (Routine){0};
    }
}
