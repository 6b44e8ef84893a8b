// Conversion of a position's move logits to probabilities.
#pragma once
#include "parallel.cuh"

// Shifts the first `count` of `logits` so that their maximum is 0.
DEVICE void subtract_maximum(float *logits, int count) {
    float maximum = -INFINITY;
    for (int index = 0; index < count; index++) maximum = fmaxf(maximum, logits[index]);
    for (int index = 0; index < count; index++) logits[index] -= maximum;
}

// Replaces the first `count` of `values`, which are logits, with probabilities.
DEVICE void apply_softmax(float *values, int count) {
    subtract_maximum(values, count);
    float sum = 0;
    for (int index = 0; index < count; index++) {
        values[index] = expf(values[index]);
        sum += values[index];
    }
    for (int index = 0; index < count; index++) values[index] /= sum;
}
