#include "runtime/core/plateau.h"

static bool improves(const GcPlateau *rule, double figure, double best) {
    double margin = rule->maximizes ? rule->threshold : -rule->threshold;
    double bar = rule->relative_threshold ? best * (1 + margin) : best + margin;
    return rule->maximizes ? figure > bar : figure < bar;
}

void gc_plateau_watch(const GcPlateau *rule, GcPlateauState *state, double figure) {
    if (state->figures++ == 0 || improves(rule, figure, state->best)) {
        state->best = figure;
        state->bad_epochs = 0;
    } else {
        state->bad_epochs++;
    }
    if (state->cooldown_left > 0) {
        state->cooldown_left--;
        state->bad_epochs = 0;
    }
    if (state->bad_epochs > rule->patience) {
        state->reductions++;
        state->cooldown_left = rule->cooldown;
        state->bad_epochs = 0;
    }
}
