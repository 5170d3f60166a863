// A direct convolution's target pixels fall into phases, and each phase takes only the taps that
// reach it. In a small image, much of whose patches is padding, each pixel is a phase. For the
// gradient by the input, each position in the stride is one.
#ifndef GRADCC_KERNELS_PHASES_H
#define GRADCC_KERNELS_PHASES_H

#include "image.h"

// One direction of the convolution.
typedef struct {
    int targets, phases;
    int taps, stride, padding, dilation;
} PhaseAxis;

typedef struct {
    PhaseAxis down, along;
    Border source;
    int run_taps; // neighbours in the source, which are read as one run of memory
    bool backward;
} Phases;

typedef struct {
    Grid sources, targets; // of the patches' corners, and of the pixels
    int first_target;
    int runs;
} Phase;

// From one target pixel to the next, the source moves by `step` / `part`.
INLINE int source_step(PhaseAxis axis, bool backward) {
    return backward ? 1 : axis.stride;
}

INLINE int source_part(PhaseAxis axis, bool backward) {
    return backward ? axis.stride : 1;
}

// Where a tap of the phase's first pixel lies in the bordered source; -1 if nowhere.
INLINE int tap_source(PhaseAxis axis, bool backward, int phase, int tap, int before, int length) {
    int part = source_part(axis, backward), shift = tap * axis.dilation - axis.padding;
    int at = before * part + phase * source_step(axis, backward) + (backward ? -shift : shift);
    return at % part == 0 && is_within(at / part, length) ? at / part : -1;
}

INLINE size_t phase_stride(PhaseAxis axis, bool backward) {
    return (size_t)axis.phases * source_step(axis, backward) / source_part(axis, backward);
}

// Lists the phase's runs: how far each lies from a patch's corner, and its place in the kernel.
INLINE Phase list_phase(Phases all, int index, size_t *shifts, size_t *places) {
    PhaseAxis down = all.down, along = all.along;
    Border source = all.source;
    int y = index / along.phases, x = index % along.phases;
    int height = DIVIDE_UP(down.targets - y, down.phases);
    int width = DIVIDE_UP(along.targets - x, along.phases);
    size_t pitch = (size_t)source.padded_width * source.channels;
    Phase phase = {.sources = {height, width, source.padded_height * pitch,
                               phase_stride(down, all.backward) * pitch,
                               phase_stride(along, all.backward) * source.channels},
                   .targets = {height, width, (size_t)down.targets * along.targets,
                               (size_t)down.phases * along.targets, (size_t)along.phases},
                   .first_target = y * along.targets + x};
    for (int tap = 0; tap < down.taps * along.taps; tap += all.run_taps) {
        int line =
            tap_source(down, all.backward, y, tap / along.taps, source.top, source.padded_height);
        int pixel =
            tap_source(along, all.backward, x, tap % along.taps, source.left, source.padded_width);
        if (line < 0 || pixel < 0)
            continue;
        shifts[phase.runs] = line * pitch + (size_t)pixel * source.channels;
        places[phase.runs++] = (size_t)(tap / all.run_taps);
    }
    return phase;
}

#endif
