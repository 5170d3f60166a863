#include "runtime/core/random.h"

#include "runtime/core/tensor.h"

#include <math.h>
#include <stdlib.h>

enum { WORDS = 624, SHIFT = 397, BLOCK = 16 };

static const double TWO_PI = 6.283185307179586476925;

// MT19937, and the half of a Box-Muller pair that PyTorch keeps between calls.
typedef struct {
    uint32_t words[WORDS];
    int next;
    bool has_spare;
    double spare;
} Generator;

static void restart(Generator *generator, uint64_t seed) {
    *generator = (Generator){.words = {(uint32_t)seed}, .next = WORDS};
    for (uint32_t i = 1; i < WORDS; i++) {
        uint32_t previous = generator->words[i - 1];
        generator->words[i] = 1812433253U * (previous ^ (previous >> 30)) + i;
    }
}

static uint32_t twisted(uint32_t word, uint32_t following, uint32_t distant) {
    uint32_t joined = (word & 0x80000000U) | (following & 0x7fffffffU);
    return distant ^ (joined >> 1) ^ (joined & 1) * 0x9908b0dfU;
}

static void skip_words(Generator *generator, int64_t count) {
    uint32_t *words = generator->words;
    for (count += generator->next; count > WORDS; count -= WORDS) {
        for (int i = 0; i < WORDS - SHIFT; i++)
            words[i] = twisted(words[i], words[i + 1], words[i + SHIFT]);
        for (int i = WORDS - SHIFT; i < WORDS - 1; i++)
            words[i] = twisted(words[i], words[i + 1], words[i + SHIFT - WORDS]);
        words[WORDS - 1] = twisted(words[WORDS - 1], words[0], words[SHIFT - 1]);
    }
    generator->next = (int)count;
}

static uint32_t next_word(Generator *generator) {
    if (generator->next == WORDS)
        skip_words(generator, 1);
    else
        generator->next++;
    uint32_t word = generator->words[generator->next - 1];
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c5680U;
    word ^= (word << 15) & 0xefc60000U;
    return word ^ (word >> 18);
}

static float next_float(Generator *generator) {
    return (float)(next_word(generator) & 0xffffff) * 0x1p-24F;
}

static double next_double(Generator *generator) {
    uint64_t high = next_word(generator) & 0x1fffff;
    return (double)(high << 32 | next_word(generator)) * 0x1p-53;
}

static float next_uniform(Generator *generator, float low, float high) {
    float value = fmaf(next_float(generator), high - low, low);
    return value == high ? low : value; // rounding must not close the interval
}

static double next_normal(Generator *generator) {
    generator->has_spare = !generator->has_spare;
    if (!generator->has_spare)
        return generator->spare;
    double angle = TWO_PI * next_double(generator);
    double radius = sqrt(-2 * log1p(-next_double(generator)));
    generator->spare = radius * sin(angle);
    return radius * cos(angle);
}

static void next_normal_block(Generator *generator, float mean, float deviation, float *values) {
    for (int i = 0; i < BLOCK; i++)
        values[i] = next_float(generator);
    for (int i = 0; i < BLOCK / 2; i++) {
        float radius = sqrtf(-2 * logf(1 - values[i]));
        float angle = (float)TWO_PI * values[i + BLOCK / 2];
        values[i] = fmaf(radius * cosf(angle), deviation, mean);
        values[i + BLOCK / 2] = fmaf(radius * sinf(angle), deviation, mean);
    }
}

static float next_value(Generator *generator, const GcInitStep *step) {
    if (step->kind == GC_INIT_UNIFORM)
        return next_uniform(generator, (float)step->a, (float)step->b);
    if (step->kind == GC_INIT_NORMAL)
        return (float)(next_normal(generator) * step->b + step->a);
    return (float)step->a;
}

// A constant, uniform or normal step.
static void fill(Generator *generator, const GcInitStep *step, const GcTensor *tensor,
                 char *state) {
    int64_t total = tensor ? gc_tensor_elements(tensor) : step->count;
    bool in_blocks = step->kind == GC_INIT_NORMAL && total >= BLOCK;
    if (!tensor && (in_blocks || step->kind == GC_INIT_UNIFORM)) {
        skip_words(generator, total + (in_blocks && total % BLOCK ? BLOCK : 0));
        return;
    }
    float values[BLOCK];
    for (int64_t first = 0; first < total; first += BLOCK) {
        int64_t count = total - first < BLOCK ? total - first : BLOCK;
        if (in_blocks && count < BLOCK) {
            // PyTorch draws for the ragged end, then redoes the tensor's last whole block's worth.
            skip_words(generator, count);
            first = total - BLOCK;
            count = BLOCK;
        }
        if (in_blocks)
            next_normal_block(generator, (float)step->a, (float)step->b, values);
        else
            for (int64_t i = 0; i < count; i++)
                values[i] = next_value(generator, step);
        if (tensor)
            gc_tensor_set(tensor, state, first, count, values);
    }
}

static void draw(Generator *generator, GcInitKind kind, double a, double b, float *values,
                 int64_t count) {
    GcTensor plain = {
        .rank = 1, .shape = {count}, .split_rank = 1, .split = {count}, .strides = {1}};
    fill(generator, &(GcInitStep){.kind = kind, .a = a, .b = b}, &plain, (char *)values);
}

static double normal_share_below(const GcInitStep *step, double bound) {
    return (1 + erf((bound - step->a) / step->b / sqrt(2))) / 2;
}

// As in PyTorch, whole tensors of candidates are drawn until each element has had a good one. They
// are normal, or uniform and then put to a second draw if few normal ones would do.
// `values` has room for three tensors.
static void draw_truncated(Generator *generator, const GcInitStep *step, float *values,
                           int64_t count) {
    float *candidates = values + count, *chances = candidates + count;
    float mean = (float)step->a, low = (float)step->low, high = (float)step->high;
    bool is_wide = normal_share_below(step, step->high) - normal_share_below(step, step->low) > 0.3;
    double peak = (fmax(step->low, fmin(step->a, step->high)) - step->a) / step->b;
    for (int64_t i = 0; i < count; i++)
        values[i] = NAN;
    for (int64_t pending = count; pending;) {
        if (is_wide) {
            draw(generator, GC_INIT_NORMAL, step->a, step->b, candidates, count);
        } else {
            draw(generator, GC_INIT_UNIFORM, step->low, step->high, candidates, count);
            draw(generator, GC_INIT_UNIFORM, 0, 1, chances, count);
        }
        for (int64_t i = 0; i < count; i++) {
            float z = (candidates[i] - mean) / (float)step->b;
            bool is_bad = is_wide ? candidates[i] < low || candidates[i] > high
                                  : logf(chances[i]) > (float)(peak * peak / 2) - z * z / 2;
            if (isnan(values[i]) && !is_bad) {
                values[i] = candidates[i];
                pending--;
            }
        }
    }
}

static double dot(const double *a, const double *b, int64_t length) {
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += a[i] * b[i];
    return sum;
}

// Gram-Schmidt on the rows or the columns, whichever are fewer, gives the Q of PyTorch's QR.
static void orthogonalize(const GcInitStep *step, float *values, double *basis, int64_t count) {
    int64_t columns = count / step->rows;
    bool by_rows = step->rows < columns;
    int64_t length = by_rows ? columns : step->rows, stride = by_rows ? 1 : columns;
    for (int64_t v = 0; v < count / length; v++) {
        double *vector = basis + v * length;
        float *stored = values + v * (by_rows ? columns : 1);
        for (int64_t i = 0; i < length; i++)
            vector[i] = stored[i * stride];
        for (const double *earlier = basis; earlier < vector; earlier += length) {
            double overlap = dot(earlier, vector, length);
            for (int64_t i = 0; i < length; i++)
                vector[i] -= overlap * earlier[i];
        }
        double norm = sqrt(dot(vector, vector, length));
        for (int64_t i = 0; i < length; i++) {
            vector[i] /= norm;
            stored[i * stride] = (float)(vector[i] * step->a);
        }
    }
}

// A step that needs all of its values at once.
static bool fill_whole(Generator *generator, const GcInitStep *step, const GcTensor *tensor,
                       char *state) {
    int64_t count = tensor && !step->norms ? gc_tensor_elements(tensor) : step->count;
    double *room = calloc((size_t)count, 2 * sizeof *room);
    if (!room)
        return false;
    float *values = (float *)room;
    if (step->kind <= GC_INIT_NORMAL) {
        draw(generator, step->kind, step->a, step->b, values, count);
    } else if (step->kind == GC_INIT_TRUNC_NORMAL) {
        draw_truncated(generator, step, values, count);
    } else if (step->kind == GC_INIT_ORTHOGONAL) {
        draw(generator, GC_INIT_NORMAL, 0, 1, values, count);
        if (tensor)
            orthogonalize(step, values, room + count, count);
    } else if (tensor) {
        gc_tensor_get(tensor, state, 0, count, values);
        for (int64_t i = 0; i < count; i++)
            values[i] = values[i] * (float)step->a + (float)step->b;
    }
    for (int64_t row = 0; row < step->norms; row++) {
        double squares = 0;
        for (int64_t length = count / step->norms, i = row * length; i < (row + 1) * length; i++)
            squares += (double)values[i] * values[i];
        values[row] = (float)sqrt(squares);
    }
    if (tensor)
        gc_tensor_set(tensor, state, 0, gc_tensor_elements(tensor), values);
    free(room);
    return true;
}

bool gc_initialize(const GcModel *model, GcContext *context) {
    Generator generator, before_draw;
    restart(&generator, context->seed);
    before_draw = generator;
    for (int i = 0; i < model->init_count; i++) {
        const GcInitStep *step = &model->init[i];
        const GcTensor *tensor = step->tensor < 0 ? NULL : &model->tensors[step->tensor];
        if (step->kind >= GC_INIT_UNIFORM && step->kind <= GC_INIT_ORTHOGONAL)
            before_draw = generator;
        if (step->kind == GC_INIT_SEED)
            restart(&generator, context->seed + step->seed);
        else if (step->kind == GC_INIT_REWIND)
            generator = before_draw;
        else if (step->kind <= GC_INIT_NORMAL && !step->norms)
            fill(&generator, step, tensor, context->state);
        else if (step->kind <= GC_INIT_AFFINE &&
                 !fill_whole(&generator, step, tensor, context->state))
            return false;
        else if (tensor && step->values)
            gc_tensor_set(tensor, context->state, 0, gc_tensor_elements(tensor), step->values);
    }
    return true;
}

// The reference's init_by_array, for an array of one.
static void restart_by_array(Generator *generator, uint32_t key) {
    restart(generator, 19650218);
    uint32_t *words = generator->words;
    for (uint32_t done = 0, i = 1; done < 2 * WORDS - 1; done++) {
        uint32_t mixed = words[i - 1] ^ (words[i - 1] >> 30);
        words[i] = done < WORDS ? (words[i] ^ mixed * 1664525U) + key
                                : (words[i] ^ mixed * 1566083941U) - i;
        if (++i == WORDS) {
            words[0] = words[WORDS - 1];
            i = 1;
        }
    }
    words[0] = 0x80000000U;
}

void gc_twister_words(uint32_t *words, int count, uint32_t seed, bool by_array,
                      int64_t skipped_words) {
    Generator generator;
    if (by_array)
        restart_by_array(&generator, seed);
    else
        restart(&generator, seed);
    skip_words(&generator, skipped_words);
    for (int i = 0; i < count; i++)
        words[i] = next_word(&generator);
}

void gc_torch_permutation(int32_t *order, int32_t count, uint64_t seed, int64_t skipped_words) {
    Generator generator;
    restart(&generator, seed);
    skip_words(&generator, skipped_words);
    for (int32_t i = 0; i < count; i++)
        order[i] = i;
    for (int32_t i = 0; i + 1 < count; i++) {
        int32_t other = i + (int32_t)(next_word(&generator) % (uint32_t)(count - i));
        int32_t moved = order[i];
        order[i] = order[other];
        order[other] = moved;
    }
}

uint64_t gc_keyed_bits(uint64_t key, uint64_t counter) {
    uint64_t bits = key + (counter + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

void gc_shuffle(int32_t *order, int32_t count, uint64_t seed, int64_t epoch) {
    uint64_t key = gc_keyed_bits(gc_keyed_bits(seed, 0), (uint64_t)epoch);
    for (int32_t i = 0; i < count; i++) {
        // The top word of bits * choices: no division, and a bias below 2^-32.
        uint64_t bits = gc_keyed_bits(key, (uint64_t)i), choices = (uint64_t)i + 1;
        uint64_t other = ((bits >> 32) * choices + ((bits & 0xffffffffU) * choices >> 32)) >> 32;
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}
