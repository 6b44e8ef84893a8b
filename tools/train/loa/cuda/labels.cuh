// The kernel of labels.py, which converts the teacher's outputs to training targets for the engine's networks.
#pragma once
#include "rules.cuh"
#include "softmax.cuh"

// The engine's quiescence search resolves threats and non-edge captures, so its value network need not. A position's
// weight in the loss falls by the first fraction under a threat, and by the second times the probability of a capture.
constexpr float THREAT_WEIGHT_REDUCTION = 0.75f, CAPTURE_WEIGHT_REDUCTION = 0.95f;

// Reads the teacher's `logits`, [position][move code]. Overwrites its `values` where the position is a proven loss.
// Writes the loss `weights`, and `policy`, [position][MOVE_SLOTS], in the order of the legal moves. The caller zeroes
// both, and they remain zero for a finished game or a win in one move, which the engine never evaluates.
EXPORT write_labels(Stream stream, int thread_count, const Position *positions, const float (*logits)[MOVE_CODE_COUNT],
                    float *values, float *weights, float (*policy)[MOVE_SLOTS]) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Position position = positions[index];
        if (position.get_immediate_result() != NO_RESULT) return;
        MoveList legal, safe;
        legal.fill_legal(position);
        float result = safe.fill_safe(position);
        if (result != NO_RESULT) values[index] = result;

        float probabilities[MOVE_SLOTS], capture_probability = 0;
        for (int slot = 0; slot < safe.count; slot++) probabilities[slot] = logits[index][safe.moves[slot]];
        apply_softmax(probabilities, safe.count);
        // `safe` is a subsequence of `legal`.
        for (int slot = 0, legal_slot = 0; slot < safe.count; slot++) {
            Move move = safe.moves[slot];
            while (legal.moves[legal_slot] != move) legal_slot++;
            policy[index][legal_slot] = probabilities[slot];
            if (has_square(position.enemy & ~EDGE, get_target(move))) capture_probability += probabilities[slot];
        }
        float threat_factor = position.is_threatened() ? 1 - THREAT_WEIGHT_REDUCTION : 1;
        weights[index] = threat_factor * (1 - CAPTURE_WEIGHT_REDUCTION * capture_probability);
    });
}
