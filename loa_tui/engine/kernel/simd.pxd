from loa_tui.engine.kernel.bits cimport Bits
from loa_tui.engine.kernel.constants cimport ACCUMULATOR_WIDTH, LANES, WIDTH

cdef extern from * nogil:
    """
    #define LOA_ACCUMULATOR_WIDTH 128
    #define LOA_NEURONS 32
    #define LOA_THIRD_LAYER_NEURONS 16
    #define LOA_MAX_ACTIVATION 4095
    #define LOA_FOR_EACH_VECTOR(k, length) _Pragma("GCC unroll 16") for (int k = 0; k < (length) / 16; k++)
    #define LOA_ROW(rows, width, index) ((const loa_lanes *) ((rows) + (long) (width) * (index)))
    /* Explicit vector types, because gcc does not auto-vectorize the equivalent loops. */
    typedef short loa_lanes __attribute__((vector_size(32), aligned(2), may_alias));
    typedef signed char loa_bytes __attribute__((vector_size(16), aligned(1), may_alias));
    #define LOA_DEFINE_APPLY_DELTAS(name, attribute, width) \\
    attribute static inline void name( \\
            short *out, const short *base, const short *rows, const int *changes, int length) { \\
        loa_lanes sums[width / 16]; \\
        LOA_FOR_EACH_VECTOR(k, width) sums[k] = ((const loa_lanes *) base)[k]; \\
        for (const int *end = changes + length; changes < end; changes += 2) { \\
            const loa_lanes *added = LOA_ROW(rows, width, changes[0]), *removed = LOA_ROW(rows, width, changes[1]); \\
            LOA_FOR_EACH_VECTOR(k, width) sums[k] += added[k] - removed[k]; \\
        } \\
        LOA_FOR_EACH_VECTOR(k, width) ((loa_lanes *) out)[k] = sums[k]; \\
    }
    #define LOA_DEFINE_SIMD(suffix, attribute) \\
    attribute static inline int loa_get_max##suffix(const int *values, int length) { \\
        int maximum = values[0]; \\
        for (int i = 0; i < length; i++) maximum = values[i] > maximum ? values[i] : maximum; \\
        return maximum; \\
    } \\
    attribute static inline void loa_sum_rows##suffix( \\
            short *out, const short *rows, const int *indexes, int length) { \\
        loa_lanes sums[LOA_NEURONS / 16] = {0}; \\
        for (int i = 0; i < length; i++) \\
            LOA_FOR_EACH_VECTOR(k, LOA_NEURONS) sums[k] += LOA_ROW(rows, LOA_NEURONS, indexes[i])[k]; \\
        LOA_FOR_EACH_VECTOR(k, LOA_NEURONS) ((loa_lanes *) out)[k] = sums[k]; \\
    } \\
    attribute static inline int loa_relu_output##suffix(const short *start, const short *rows, const int *indexes, \\
            int length, const short *weights, short *activations) { \\
        loa_lanes sums[LOA_NEURONS / 16]; \\
        LOA_FOR_EACH_VECTOR(k, LOA_NEURONS) sums[k] = ((const loa_lanes *) start)[k]; \\
        for (int i = 0; i < length; i++) \\
            LOA_FOR_EACH_VECTOR(k, LOA_NEURONS) sums[k] += LOA_ROW(rows, LOA_NEURONS, indexes[i])[k]; \\
        LOA_FOR_EACH_VECTOR(k, LOA_NEURONS) \\
            ((loa_lanes *) activations)[k] = sums[k] = loa_clip##suffix(sums[k], LOA_MAX_ACTIVATION); \\
        return loa_dot##suffix(sums, weights, LOA_NEURONS); \\
    } \\
    attribute static inline void loa_second_layer##suffix( \\
            const short *first, const short *second, const short *weights, short *outputs) { \\
        short inputs[LOA_ACCUMULATOR_WIDTH]; \\
        loa_multiply_halves##suffix(first, inputs); \\
        loa_multiply_halves##suffix(second, inputs + LOA_ACCUMULATOR_WIDTH / 2); \\
        loa_multiply_matrix##suffix(inputs, LOA_ACCUMULATOR_WIDTH, weights, outputs, LOA_NEURONS); \\
    } \\
    attribute static inline int loa_third_layer##suffix( \\
            const short *inputs, const short *weights, const short *output_weights) { \\
        const loa_lanes *biases = LOA_ROW(weights, LOA_NEURONS, LOA_THIRD_LAYER_NEURONS); \\
        loa_lanes sums[LOA_THIRD_LAYER_NEURONS / 16]; \\
        loa_multiply_matrix##suffix(inputs, LOA_NEURONS, weights, (short *) sums, LOA_THIRD_LAYER_NEURONS); \\
        LOA_FOR_EACH_VECTOR(k, LOA_THIRD_LAYER_NEURONS) sums[k] += biases[k], sums[k] &= sums[k] > 0; \\
        return loa_dot##suffix(sums, output_weights + LOA_NEURONS, LOA_THIRD_LAYER_NEURONS); \\
    } \\
    attribute static inline int loa_four_side_output##suffix( \\
            const signed char *rows, const int *indexes, int shared, int end, const short *weights) { \\
        loa_lanes sums[4][2] = {0}, squares[2] = {0}; \\
        for (int i = 0; i < shared; i++) \\
            for (int half = 0; half < 2; half++) \\
                sums[0][half] += loa_widen##suffix(rows + 32L * indexes[i] + 16 * half); \\
        for (int side = 1; side < 4; side++) sums[side][0] = sums[0][0], sums[side][1] = sums[0][1]; \\
        for (int i = shared; i < end; i += 4) \\
            for (int side = 0; side < 4; side++) \\
                for (int half = 0; half < 2; half++) \\
                    sums[side][half] += loa_widen##suffix(rows + 32L * indexes[i + side] + 16 * half); \\
        for (int side = 0; side < 4; side++) \\
            for (int half = 0; half < 2; half++) { \\
                loa_lanes clipped = loa_clip##suffix(sums[side][half], 128); \\
                squares[half] += clipped * clipped >> 2; \\
            } \\
        return loa_dot##suffix(squares, weights, 32); \\
    } \\
    attribute static inline void loa_write_indexes##suffix( \\
            int *restrict indexes, int offset, const int *bases, const short *codes, short sign, int length) { \\
        for (int i = 0; i < length; i++) indexes[i] = offset + bases[i] + (short) (sign * codes[i]); \\
    } \\
    LOA_DEFINE_APPLY_DELTAS(loa_apply_deltas##suffix, attribute, 64) \\
    LOA_DEFINE_APPLY_DELTAS(loa_apply_accumulator_deltas##suffix, attribute, LOA_ACCUMULATOR_WIDTH)
    static inline int loa_dot_portable(const loa_lanes *vectors, const short *weights, int length) {
        int total = 0;
        for (int i = 0; i < length; i++) total += ((const short *) vectors)[i] * weights[i];
        return total;
    }
    static inline void loa_multiply_halves_portable(const short *accumulator, short *products) {
        short clipped[LOA_ACCUMULATOR_WIDTH];
        for (int i = 0; i < LOA_ACCUMULATOR_WIDTH; i++) clipped[i] = accumulator[i] < 0 ? 0 : accumulator[i];
        for (int i = 0; i < LOA_ACCUMULATOR_WIDTH; i++) clipped[i] = clipped[i] > 256 ? 256 : clipped[i];
        for (int i = 0; i < LOA_ACCUMULATOR_WIDTH / 2; i++)
            products[i] = (clipped[i] * clipped[LOA_ACCUMULATOR_WIDTH / 2 + i] + 128) >> 8;
    }
    static inline void loa_multiply_matrix_portable(
            const short *inputs, int input_count, const short *weights, short *outputs, int output_count) {
        for (int neuron = 0; neuron < output_count; neuron++, weights += input_count)
            outputs[neuron] = loa_dot_portable((const loa_lanes *) inputs, weights, input_count) >> 8;
    }
    #define loa_widen_portable(row) __builtin_convertvector(*(const loa_bytes *) (row), loa_lanes)
    #define loa_clip_portable(sums, limit) \\
        (((sums) & ((sums) > 0) & ((sums) <= (limit))) | ((limit) & ((sums) > (limit))))
    LOA_DEFINE_SIMD(_portable, )
    static inline int loa_sum_entries(const short *table, const int *bases, const short *codes, int sign, int length) {
        int total = 0;
        if (sign > 0) {
            _Pragma("GCC unroll 8") for (int i = 0; i < length; i++) total += table[bases[i] + codes[i]];
        } else {
            _Pragma("GCC unroll 8") for (int i = 0; i < length; i++) total += table[bases[i] - codes[i]];
        }
        return total;
    }
    #if defined(__x86_64__)
    #include <immintrin.h>
    __attribute__((target("avx2")))
    static inline int loa_dot_avx2(const loa_lanes *vectors, const short *weights, int length) {
        __m256i pairs = _mm256_setzero_si256();
        LOA_FOR_EACH_VECTOR(k, length) pairs = _mm256_add_epi32(
            pairs, _mm256_madd_epi16((__m256i) vectors[k], (__m256i) ((const loa_lanes *) weights)[k]));
        __m128i four = _mm_add_epi32(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
        four = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
        return _mm_cvtsi128_si32(four) + _mm_extract_epi32(four, 1);
    }
    #define loa_widen_avx2(row) (loa_lanes) _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *) (row)))
    #define loa_clip_avx2(sums, limit) (loa_lanes) _mm256_min_epi16( \\
        _mm256_max_epi16((__m256i) (sums), _mm256_setzero_si256()), _mm256_set1_epi16(limit))
    /* `mulhrs` rounds a product to its bits from 15 up, so the shifts by 4 and 3 give (a * b + 128) >> 8. */
    __attribute__((target("avx2")))
    static inline void loa_multiply_halves_avx2(const short *accumulator, short *products) {
        const loa_lanes *low = (const loa_lanes *) accumulator, *high = low + LOA_ACCUMULATOR_WIDTH / 32;
        LOA_FOR_EACH_VECTOR(k, LOA_ACCUMULATOR_WIDTH / 2) ((loa_lanes *) products)[k] = (loa_lanes) _mm256_mulhrs_epi16(
            (__m256i) (loa_clip_avx2(low[k], 256) << 4), (__m256i) (loa_clip_avx2(high[k], 256) << 3));
    }
    /* Process four neurons at a time, so that they share the horizontal additions. */
    __attribute__((target("avx2"), always_inline))
    static inline void loa_multiply_matrix_avx2(
            const short *inputs, int input_count, const short *weights, short *outputs, int output_count) {
        const loa_lanes *vectors = (const loa_lanes *) inputs, *row = (const loa_lanes *) weights;
        for (int neuron = 0; neuron < output_count; neuron += 4) {
            __m256i sums[4];
            _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++) {
                sums[i] = _mm256_setzero_si256();
                LOA_FOR_EACH_VECTOR(k, input_count)
                    sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16((__m256i) vectors[k], (__m256i) *row++));
            }
            __m256i all = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
            __m128i four = _mm_add_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
            four = _mm_srai_epi32(four, 8);
            _mm_storel_epi64((__m128i *) (outputs + neuron), _mm_packs_epi32(four, four));
        }
    }
    LOA_DEFINE_SIMD(_avx2, __attribute__((target("avx2"))))
    #define LOA_DISPATCH(name) (loa_has_avx2 ? name##_avx2 : name##_portable)
    #else
    #define LOA_DISPATCH(name) name##_portable
    #endif
    """
    void __builtin_prefetch(void *) noexcept
    int c_get_max "LOA_DISPATCH(loa_get_max)"(int *, int) noexcept
    void c_sum_rows "LOA_DISPATCH(loa_sum_rows)"(short *, short *, int *, int) noexcept
    int c_relu_output "LOA_DISPATCH(loa_relu_output)"(short *, short *, int *, int, short *, short *) noexcept
    int c_sum_entries "loa_sum_entries"(short *, int *, short *, int, int) noexcept
    int c_four_side_output "LOA_DISPATCH(loa_four_side_output)"(signed char *, int *, int, int, short *) noexcept
    void c_write_indexes "LOA_DISPATCH(loa_write_indexes)"(int *, int, int *, short *, short, int) noexcept
    void c_apply_deltas "LOA_DISPATCH(loa_apply_deltas)"(short *, short *, short *, int *, int) noexcept
    void c_apply_accumulator_deltas "LOA_DISPATCH(loa_apply_accumulator_deltas)"(
        short *, short *, short *, int *, int
    ) noexcept
    void c_second_layer "LOA_DISPATCH(loa_second_layer)"(short *, short *, short *, short *) noexcept
    int c_third_layer "LOA_DISPATCH(loa_third_layer)"(short *, short *, short *) noexcept

cdef inline void apply_deltas(
    short[::1] sums, int destination, int base, short[::1] rows, int *changes, int length
) noexcept nogil:
    c_apply_deltas(&sums[destination * WIDTH], &sums[base * WIDTH], &rows[0], changes, length)

cdef inline void apply_accumulator_deltas(
    short[::1] sums, int destination, int base, short[::1] rows, int *changes, int length
) noexcept nogil:
    c_apply_accumulator_deltas(
        &sums[destination * ACCUMULATOR_WIDTH], &sums[base * ACCUMULATOR_WIDTH], &rows[0], changes, length
    )

cdef inline void compute_second_layer(
    short[::1] sums, int first, int second, short[::1] weights, short *outputs
) noexcept nogil:
    c_second_layer(&sums[first * ACCUMULATOR_WIDTH], &sums[second * ACCUMULATOR_WIDTH], &weights[0], outputs)

cdef inline int compute_third_layer_output(short *inputs, short[::1] weights, short[::1] output_weights) noexcept nogil:
    return c_third_layer(inputs, &weights[0], &output_weights[0])

cdef inline void sum_rows(short *sums, short[::1] rows, int *indexes, int length) noexcept nogil:
    c_sum_rows(sums, &rows[0], indexes, length)

cdef inline int compute_relu_output(
    short *start, short[::1] rows, int *indexes, int length, short[::1] weights, short *activations
) noexcept nogil:
    return c_relu_output(start, &rows[0], indexes, length, &weights[0], activations)

cdef inline int compute_four_rotation_output(
    signed char[::1] rows, int *indexes, int shared_count, int end, short[::1] weights, int bucket
) noexcept nogil:
    return c_four_side_output(&rows[0], indexes, shared_count, end, &weights[bucket * LANES])

cdef inline int sum_entries(
    short[::1] table, int[::1] base_indexes, short[::1] codes, int vector, int sign, int length
) noexcept nogil:
    return c_sum_entries(&table[0], &base_indexes[0], &codes[vector * WIDTH], sign, length)

cdef inline void write_entry_indexes(
    int *indexes, int start, int offset, int[::1] base_indexes, short[::1] codes, int vector, int sign, int length
) noexcept nogil:
    c_write_indexes(indexes + start, offset, &base_indexes[0], &codes[vector * WIDTH], sign, length)

cdef inline int get_max_value(int[::1] values, int start, int end) noexcept nogil:
    return c_get_max(&values[start], end - start)

cdef inline void prefetch_word(Bits[::1] words, Bits index) noexcept nogil:
    __builtin_prefetch(&words[index])
