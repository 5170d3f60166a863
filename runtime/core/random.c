#include "runtime/core/random.h"

#include "runtime/core/tensor.h"

#include <math.h>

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
    *generator = (Generator){.words = {(uint32_t)seed}};
    for (uint32_t i = 1; i < WORDS; i++) {
        uint32_t previous = generator->words[i - 1];
        generator->words[i] = 1812433253U * (previous ^ (previous >> 30)) + i;
    }
}

static uint32_t next_word(Generator *generator) {
    uint32_t *words = generator->words;
    int at = generator->next;
    generator->next = (at + 1) % WORDS;
    uint32_t joined = (words[at] & 0x80000000U) | (words[generator->next] & 0x7fffffffU);
    uint32_t word = words[(at + SHIFT) % WORDS] ^ (joined >> 1) ^ (joined & 1) * 0x9908b0dfU;
    words[at] = word;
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

static void fill(Generator *generator, const GcInitStep *step, const GcTensor *tensor,
                 char *state) {
    int64_t total = tensor ? gc_tensor_elements(tensor) : step->count;
    bool in_blocks = step->kind == GC_INIT_NORMAL && total >= BLOCK;
    float values[BLOCK];
    for (int64_t first = 0; first < total; first += BLOCK) {
        int64_t count = total - first < BLOCK ? total - first : BLOCK;
        if (in_blocks && count < BLOCK) {
            // PyTorch draws for the ragged end, then redoes the tensor's last whole block's worth.
            while (count--)
                next_word(generator);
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

void gc_initialize(const GcModel *model, GcContext *context) {
    Generator generator;
    restart(&generator, context->seed);
    for (int i = 0; i < model->init_count; i++) {
        const GcInitStep *step = &model->init[i];
        if (step->kind == GC_INIT_SEED)
            restart(&generator, context->seed + step->seed);
        else
            fill(&generator, step, step->tensor < 0 ? NULL : &model->tensors[step->tensor],
                 context->state);
    }
}

// SplitMix64: draw number `counter` of the stream `key`.
static uint64_t keyed_bits(uint64_t key, uint64_t counter) {
    uint64_t bits = key + (counter + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

void gc_shuffle(int32_t *order, int32_t count, uint64_t seed, int64_t epoch) {
    uint64_t key = keyed_bits(keyed_bits(seed, 0), (uint64_t)epoch);
    for (int32_t i = 0; i < count; i++) {
        // The top word of bits * choices: no division, and a bias below 2^-32.
        uint64_t bits = keyed_bits(key, (uint64_t)i), choices = (uint64_t)i + 1;
        uint64_t other = ((bits >> 32) * choices + ((bits & 0xffffffffU) * choices >> 32)) >> 32;
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}
