// Graph to kernel plan. Fusion has two levels.
//
// A stage is one loop nest: an anchor op (or none, for a plain map) with element-wise work joined
// to it as hooks. A kernel is what the workers do between two barriers: either a chain of stages
// that each worker runs on its own samples, a band at a time, or independent stages that all the
// workers share.
#ifndef GRADCC_PASSES_PLAN_H
#define GRADCC_PASSES_PLAN_H

#include "passes/passes.h"

typedef enum {
    SPACE_WORKSPACE, // one for all the workers
    SPACE_TEAM,      // one for each team that runs a band
    SPACE_WORKER,    // one for each worker; planned together with SPACE_TEAM
} Space;

typedef struct {
    Space space;
    int64_t bytes, offset;
    int first, last; // the positions of the stages between which it is in use
} Buffer;

typedef struct Bucket Bucket; // see exchange.h
typedef struct Kernel Kernel;
typedef struct Stage Stage;
typedef LIST(Stage *) StageList;

struct Stage {
    int position; // in the order of execution
    Kernel *kernel;
    const Origin *origin;
    Phase phase;
    Shape shape; // of the values that the store hook handles

    Node *anchor;  // null for a map
    Node *winners; // a pool's second result, if it is used
    Node *mean;    // a variance's, likewise
    Node *unpool;  // the anchor's first operand, if the anchor reads that one's operands instead
    Node *feeder;  // a convolution whose values reach the anchor through the load hook alone
    bool has_load_hook;
    int loaded;           // the operand that the load hook gives
    NodeList inputs;      // what the anchor, or its feeder, reads straight from memory
    NodeList load_reads;  // and what the load hook does
    NodeList load_nodes;  // computed by the load hook, in order
    NodeList store_nodes; // computed by the store hook, in order

    NodeList reads, writes; // all the values that it takes from memory, and puts there
    StageList after;        // the stages that must be done first
};

struct Kernel {
    StageList stages;
    int band; // the most samples that the chain runs at a time; 0 for shared stages
};

typedef struct {
    const TargetRules *rules;
    Graph *graph;
    OptimizerKind optimizer;
    StageList stages;
    Stage **producer; // by node id; null for what no stage owns
    LIST(Kernel *) kernels;
    LIST(Buffer *) buffers;
    LIST(Bucket *) buckets;
    Buffer **buffer; // by node id; null for what is not in a planned buffer
    int64_t workspace_bytes, thread_bytes;
} Plan;

// In the order in which they must be called. Without `fuse`, a stage holds the nodes of one op of
// the model, and a kernel holds one stage.
Plan *form_stages(const PassContext *context, Graph *graph, bool fuse);
void form_kernels(const PassContext *context, Plan *plan, bool fuse);
// Memory for a stage's own use. In the workspace, it lasts for the whole kernel.
Buffer *plan_scratch(Plan *plan, const Stage *stage, Space space, int64_t bytes);
// For scratch whose contents must last from one band to the next.
void hold_for_kernel(Buffer *buffer, const Stage *stage);
// For scratch whose contents must last from one batch to the next.
void hold_for_good(Buffer *buffer, const Plan *plan);
void plan_memory(Plan *plan, bool reuse);

// A rough count of arithmetic, with memory traffic priced in.
int64_t stage_work(const Stage *stage);

#endif
