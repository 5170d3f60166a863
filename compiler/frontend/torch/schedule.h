// What the scheduler objects share with their formulas.
#ifndef GRADCC_FRONTEND_TORCH_SCHEDULE_H
#define GRADCC_FRONTEND_TORCH_SCHEDULE_H

#include "frontend/torch/optim.h"

typedef enum {
    STEP,
    MULTI_STEP,
    EXPONENTIAL,
    COSINE,
    ONE_CYCLE,
    LINEAR,
    CONSTANT_FACTOR,
    POLYNOMIAL,
    RESTARTS,
    LAMBDA,
    OWN, // a subclass with its own get_lr
    SEQUENTIAL,
    CYCLIC,
    PLATEAU,
} ScheduleKind;

typedef struct {
    ArgumentList arguments;
    ScheduleKind kind;
    Value rates;   // the groups', when it was made
    Value stepped; // the unknown that stands for them once it has stepped
    bool has_stepped, is_part;
} SchedulerData;

Value current_rates(Python *py, Value optimizer);
// What a subclass's get_lr gives a group after `steps` steps.
const Scalar *own_rate(Python *py, Value scheduler, int group, const Scalar *steps);

#endif
