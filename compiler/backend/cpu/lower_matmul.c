// Matrix products: packed panels, or dot products where those waste less.
#include "backend/cpu/direct.h"
#include "passes/sparsity.h"

typedef struct {
    int rows, columns, depth; // for one sample, in whichever of rows and depth has the batch
    int64_t all_rows, all_depth;
    bool left_transposed, right_transposed;
} Product;

static Product product_of(const Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Shape left = anchor->operands[0]->shape;
    int leading = (int)shape_product(left, left.batched, left.rank - 1),
        last = (int)shape_columns(left);
    Product product = {.columns = (int)shape_columns(anchor->shape),
                       .left_transposed = anchor->attr.transposed[0],
                       .right_transposed = anchor->attr.transposed[1]};
    product.rows = product.left_transposed ? last : leading;
    product.depth = product.left_transposed ? leading : last;
    product.all_rows = (int64_t)product.rows * (product.left_transposed ? 1 : lowering->samples);
    product.all_depth = (int64_t)product.depth * (product.left_transposed ? lowering->samples : 1);
    return product;
}

// Compares the cycles for one element of the result.
static bool dots_pay(const CpuTarget *cpu, Product product) {
    double dots = 0.625 * (double)divide_up(product.depth, cpu->lanes) + 3;
    double vectors = (double)divide_up(product.columns, cpu->lanes) / product.columns;
    double transposing = 3.0 / (double)product.all_rows;
    return product.right_transposed && dots < product.depth * vectors * (0.5 + transposing);
}

static void lower_dots(Lowering *lowering, Product product) {
    // The left operand's rows stay in registers, as the right's vectors do in a panel's tile.
    Tile tile = choose_tile(lowering->cpu, product.columns, product.all_rows, 1);
    Routine *routine = start_main(lowering, "matmul_dots", INPUTS("left", "right"));
    routine_define(routine,
                   "ROWS = %d, COLUMNS = %d, DEPTH = %d, TILE_ROWS = %d, TILE_COLUMNS = %d",
                   product.rows, product.columns, product.depth, tile.vectors, tile.rows);
}

// Room for a worker's part of the result. The others read it, in their own time.
static Buffer *add_part(Lowering *lowering, Product product, bool is_used) {
    int64_t floats = product.all_rows * product.columns + lowering->cpu->lanes;
    Buffer *part = add_scratch(lowering, "part", SPACE_WORKER, is_used ? floats : 0);
    if (part)
        hold_for_kernel(part, lowering->stage);
    routine_add(&lowering->main, (Argument){.kind = ARGUMENT_PART_BYTES, "part_bytes", "size_t "});
    return part;
}

// A small result would give few workers a share, and each of them would read all the weights.
static bool shares_depth(const Lowering *lowering, Product product) {
    enum { DEPTH_A_ROW = 32, DEPTH_A_COLUMN = 4 };
    return !lowering->stage->kernel->band && !product.left_transposed &&
           product.depth >= DEPTH_A_ROW * product.all_rows &&
           product.depth >= DEPTH_A_COLUMN * (int64_t)product.columns;
}

// Each vector of the samples is converted once for a tile, so a tile takes as many of the layer's
// outputs as the registers hold.
static void lower_features(Lowering *lowering, Product product) {
    enum { SPARE_REGISTERS = 5 };
    int room = lowering->cpu->registers - SPARE_REGISTERS;
    bool is_gradient = product.left_transposed;
    int outputs = even_block(is_gradient ? product.rows : product.columns, room / 2 - 1, 1);
    int vectors = (int)clamp(room / (outputs + 1), 1, 8);
    bool gathers = lowering->stage->has_load_hook;
    lowering->owned_unit = lowering->cpu->lanes;
    Routine *routine = is_gradient
                           ? start_main(lowering, "matmul_features_grad", INPUTS("gradient"))
                           : start_main(lowering, "matmul_features",
                                        gathers ? INPUTS("weight") : INPUTS("", "weight"));
    routine->load_columns = is_gradient ? product.columns : product.depth;
    routine_define(routine, "ROWS = %d, COLUMNS = %d, DEPTH = %d", product.rows, product.columns,
                   product.depth);

    if (is_gradient) {
        routine->prefetches = true;
        routine_define(routine, "TILE_ROWS = %d, TILE_VECTORS = %d", outputs, vectors);
        return;
    }
    routine_define(routine, "TILE_ROWS = %d, TILE_COLUMNS = %d, GATHERS = %d",
                   (int)clamp(product.all_rows, 1, vectors), outputs, gathers);
    hold_for_good(add_part(lowering, product, true), lowering->plan); // see saves_barriers
}

static Routine *start_product(Lowering *lowering, const char *template_name, Product product) {
    const Stage *stage = lowering->stage;
    Routine *routine = start_main(lowering, template_name,
                                  stage->has_load_hook ? INPUTS("right") : INPUTS("left", "right"));
    if (stage->has_load_hook)
        add_scratch(lowering, "left", SPACE_WORKER, 0);
    routine->load_columns = shape_columns(stage->anchor->operands[0]->shape);
    routine->prefetches = true;
    routine_define(
        routine, "ROWS = %d, COLUMNS = %d, DEPTH = %d, LEFT_TRANSPOSED = %d, RIGHT_TRANSPOSED = %d",
        product.rows, product.columns, product.depth, product.left_transposed,
        product.right_transposed);
    routine_define(routine, "LEFT_IN_MEMORY = %d, SHARES_DEPTH = %d, OWNED_UNIT = %d",
                   !stage->has_load_hook, shares_depth(lowering, product), lowering->owned_unit);
    add_part(lowering, product, shares_depth(lowering, product));
    return routine;
}

static void lower_panels(Lowering *lowering, Product product) {
    const CpuTarget *cpu = lowering->cpu;
    Tile tile = choose_tile(cpu, product.all_rows, product.columns, cpu->lanes);
    int panel = tile.vectors * cpu->lanes;
    int64_t block_floats = cpu->l2_bytes / 4 / dtype_bytes(DTYPE_F32);
    int depth = even_block(product.all_depth, cpu->l1_bytes / 128, cpu->lanes);
    int columns = even_block(product.columns, clamp(block_floats / depth, panel, 1024), panel);
    int rows = even_block(product.all_rows, 2 * block_floats / columns, tile.rows);
    bool in_first_cache = product.all_depth * product.columns * 4 <= cpu->l1_bytes / 2;
    bool packs =
        product.right_transposed || (product.all_rows > 3 * (int64_t)tile.rows && !in_first_cache);

    Routine *routine = start_product(lowering, "matmul", product);
    routine_define(routine, "TILE_ROWS = %d, TILE_VECTORS = %d, PACKS_RIGHT = %d", tile.rows,
                   tile.vectors, packs);
    routine_define(routine, "BLOCK_ROWS = %d, BLOCK_COLUMNS = %d, BLOCK_DEPTH = %d", rows, columns,
                   depth);
    add_scratch(lowering, "panels", SPACE_WORKER, packs ? (int64_t)(depth + 1) * columns : 0);
    add_scratch(lowering, "sums", SPACE_WORKER,
                (int64_t)(product.all_depth <= depth ? tile.rows : rows) * columns);
}

// The paired templates take a product as a 1x1 convolution over one line of pixels.
static bool lower_as_paired(Lowering *lowering, Product p) {
    Window window = {.size = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
    if (lowering->stage->has_load_hook)
        return false;
    if (p.left_transposed)
        return !p.right_transposed &&
               lower_paired_weight_grad(
                   lowering, (Patches){{1, p.depth, p.columns, 1, p.depth, p.rows, window},
                                       .run = p.columns,
                                       .runs = 1,
                                       .pixels = p.all_depth});
    return lower_paired(lowering, (Direct){{1, p.rows, p.depth, 1, p.rows, p.columns, window},
                                           p.right_transposed ? (Strides){0, 1, p.depth}
                                                              : (Strides){0, p.columns, 1},
                                           .phases_h = 1,
                                           .phases_w = 1,
                                           .run_taps = 1,
                                           .run = p.depth,
                                           .runs = 1,
                                           .pixels = p.all_rows});
}

enum { WORD_BITS = 64 };

static int sparse_vectors(const CpuTarget *cpu, Product product) {
    // Fewer than eight sums can't hide a multiply-add's latency.
    int64_t most =
        clamp(cpu->l1_bytes * 3 / 4 / (WORD_BITS * cpu->lanes * 4), 8, cpu->registers - 4);
    return even_block(divide_up(product.columns, cpu->lanes), most, 1);
}

// Each worker then converts every sample, which a large batch would make the greater cost.
static bool owning_columns_pays(const Lowering *lowering, Product product) {
    return lowering->stage->has_load_hook && !shares_depth(lowering, product) &&
           (product.left_transposed ? product.all_depth : product.all_rows) <= product.columns;
}

static void lower_sparse(Lowering *lowering, Product product, bool background) {
    const CpuTarget *cpu = lowering->cpu;
    enum { MOST_ROWS = 128, MOST_COLUMNS = 512 };
    int vectors = sparse_vectors(cpu, product);
    int panel = vectors * cpu->lanes;
    int depth = even_block(product.all_depth, WORD_BITS, cpu->lanes);
    int columns = even_block(product.columns, MOST_COLUMNS, panel);
    int rows = even_block(product.all_rows, MOST_ROWS, cpu->lanes);
    routine_define(
        start_product(lowering, "matmul_sparse", product),
        "BACKGROUND = %d, TILE_VECTORS = %d, BLOCK_ROWS = %d, BLOCK_COLUMNS = %d, BLOCK_DEPTH = %d",
        background, vectors, rows, columns, depth);
    routine_define(&lowering->main, "FETCHES_RIGHT = %d",
                   product.all_depth * product.columns * 4 > cpu->l2_bytes);

    add_scratch(lowering, "factors", SPACE_WORKER, (int64_t)rows * depth);
    add_scratch(lowering, "panel", SPACE_WORKER, (int64_t)depth * panel);
    add_scratch(lowering, "sums", SPACE_WORKER,
                product.all_depth <= depth ? panel : (int64_t)rows * columns);
}

// Finding the zeros costs about as much as one narrow panel, and a short row has few to skip.
static bool sparse_may_pay(const CpuTarget *cpu, Product product) {
    return product.columns >= 6 * cpu->lanes && product.all_depth >= 24;
}

// Where a product is large enough to make its packing cheap, half of its factors being zero is not
// enough.
enum { PERCENT_TO_BEAT_PANELS = 40, PERCENT_TO_BEAT_PAIRED = 32 };

static bool dense_may_pay(const Lowering *lowering, Product product) {
    enum { LEAST_SIDE = 128 };
    return !lowering->stage->kernel->band && lowering->stage->anchor->operands[0]->shape.batched &&
           product.all_rows >= LEAST_SIDE && product.all_depth >= LEAST_SIDE;
}

void lower_matmul(Lowering *lowering) {
    Product product = product_of(lowering);
    const Node *left = lowering->stage->anchor->operands[0];
    Sparsity sparsity = sparse_may_pay(lowering->cpu, product) ? sparsity_of(left) : SPARSITY_NONE;
    if (splits_features(lowering->plan->rules, lowering->stage->anchor)) {
        lower_features(lowering, product);
        return;
    }
    if (dots_pay(lowering->cpu, product)) {
        lower_dots(lowering, product);
        return;
    }
    if (sparsity != SPARSITY_NONE && owning_columns_pays(lowering, product))
        lowering->owned_unit = sparse_vectors(lowering->cpu, product) * lowering->cpu->lanes;
    if (sparsity == SPARSITY_LIKELY && !dense_may_pay(lowering, product)) {
        lower_sparse(lowering, product, false);
        return;
    }
    bool may_prepare = sparsity == SPARSITY_NONE || !lowering->stage->kernel->band;
    bool is_paired = may_prepare && lower_as_paired(lowering, product);
    if (!is_paired)
        lower_panels(lowering, product);
    if (sparsity == SPARSITY_NONE)
        return;
    lowering->fallback = lowering->main;
    int elements = (int)shape_sample_elements(left->shape);
    lowering->condition =
        sparsity == SPARSITY_LIKELY
            ? arena_printf(lowering->arena, "has_few_nonzeros($0, (size_t)$1 * %d, %d)", elements,
                           is_paired ? PERCENT_TO_BEAT_PAIRED : PERCENT_TO_BEAT_PANELS)
            : arena_printf(lowering->arena, "is_sparse(step->samples, step->indices, $1, %d, %s)",
                           elements, sparsity == SPARSITY_BACKGROUND ? "true" : "false");
    lower_sparse(lowering, product, sparsity == SPARSITY_BACKGROUND);
}
