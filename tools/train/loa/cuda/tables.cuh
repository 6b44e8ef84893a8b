// The kernels of tables.py: sums of selected table rows, and their gradient. Both run one thread per element of a sum.
//
// A table is [row][width]. `rows` is [sample][row_count], and has row indexes or NO_ROW. The sums are [sample][width].
#pragma once
#include "parallel.cuh"

// Pads a list of row indexes.
constexpr int NO_ROW = -1;

// Calls `visit` with the flat index of each table element that contributes to the element `sum_index` of the sums.
template <class Visitor>
DEVICE void visit_addends(int sum_index, int width, const int *rows, int row_count, Visitor visit) {
    const int *sample_rows = rows + int64_t{sum_index / width} * row_count;
    int column = sum_index % width;
    for (int slot = 0; slot < row_count; slot++)
        if (sample_rows[slot] != NO_ROW) visit(sample_rows[slot] * width + column);
}

EXPORT sum_rows(Stream stream, int thread_count, const float *table, int width, const int *rows, int row_count,
                float *sums) {
    return parallel_for(stream, thread_count, THREAD(index) {
        float sum = 0;
        visit_addends(index, width, rows, row_count, [&](int element) { sum += table[element]; });
        sums[index] = sum;
    });
}

// Adds `sum_gradients` to `table_gradients`, which the caller zeroes.
EXPORT scatter_gradients(Stream stream, int thread_count, float *table_gradients, int width, const int *rows,
                         int row_count, const float *sum_gradients) {
    return parallel_for(stream, thread_count, THREAD(index) {
        float gradient = sum_gradients[index];
        if (gradient == 0) return;
        visit_addends(index, width, rows, row_count,
                      [&](int element) { atomicAdd(&table_gradients[element], gradient); });
    });
}
