// The kernels of tree_search.py: Gumbel tree search (Danihelka et al., 2022), with one thread per tree.
//
// `nodes` is [tree][node_count]. Node 0 of a tree is its root, and simulation n may create node n + 1.
// A slot is an index into a node's move list. `noise`, [tree][MOVE_SLOTS], has the Gumbel noise of each root slot.
#pragma once
#include "rules.cuh"
#include "softmax.cuh"

// The paper's c_scale and c_visit: a Q value is worth Q_SCALE * (Q_VISIT_OFFSET + the maximum visit count) logits.
constexpr float Q_SCALE = 0.25f, Q_VISIT_OFFSET = 50;
constexpr int NO_NODE = -1;

struct Node {
    Position position;  // `TreeSearch.sample_positions` requires this to be the first field.
    float value;        // The proven value, or else the teacher's.
    float value_sum;    // The sum of the values of all visits, for this node's side to move.
    int visit_count;
    int16_t parent;
    MoveList safe;  // Empty if the value is proven.
    int16_t children[MOVE_SLOTS];
    float logits[MOVE_SLOTS];

    DEVICE bool is_proven() const { return safe.count == 0; }

    // Returns the mean value of the move to this node, for the parent's side to move.
    DEVICE float get_q_value() const { return -DISCOUNT * value_sum / visit_count; }
};

struct Tree {
    Node *nodes;

    DEVICE void create_node(int node_index, Position position, int parent) const {
        Node &node = nodes[node_index];
        node.position = position;
        node.parent = parent;
        node.value = node.safe.fill_safe(position);
        node.value_sum = 0;
        node.visit_count = 0;
        for (int slot = 0; slot < node.safe.count; slot++) node.children[slot] = NO_NODE;
    }

    DEVICE int count_visits(const Node &node, int slot) const {
        return node.children[slot] == NO_NODE ? 0 : nodes[node.children[slot]].visit_count;
    }

    DEVICE float get_q_value(const Node &node, int slot, float unvisited_value) const {
        return node.children[slot] == NO_NODE ? unvisited_value : nodes[node.children[slot]].get_q_value();
    }

    // Writes the improved policy's logit for each slot of `node` to `logits`, and returns the maximum visit count.
    // An unvisited move's Q value is a mix of the node's value and the prior-weighted Q value of the visited moves.
    DEVICE int compute_improved_logits(const Node &node, float *logits) const {
        // The two tiny constants prevent a division by zero.
        float prior_sum = 1e-20f, weighted_q_sum = 0;
        int total_visits = 0, max_visits = 0;
        for (int slot = 0; slot < node.safe.count; slot++) {
            int visit_count = count_visits(node, slot);
            if (visit_count == 0) continue;
            float prior = expf(node.logits[slot]) + 1e-12f;
            prior_sum += prior;
            weighted_q_sum += prior * get_q_value(node, slot, 0);
            total_visits += visit_count;
            max_visits = max(max_visits, visit_count);
        }
        float unvisited_value = (node.value + total_visits * weighted_q_sum / prior_sum) / (1 + total_visits);
        float q_weight = Q_SCALE * (Q_VISIT_OFFSET + max_visits);
        for (int slot = 0; slot < node.safe.count; slot++)
            logits[slot] = node.logits[slot] + q_weight * get_q_value(node, slot, unvisited_value);
        return max_visits;
    }

    // Returns the root slot that maximizes `logits` plus `noise`, among those with exactly `visit_count` visits.
    DEVICE int select_root_slot(const float *logits, const float *noise, int visit_count) const {
        return find_best_slot(nodes[0], [&](int slot) {
            return count_visits(nodes[0], slot) == visit_count ? logits[slot] + noise[slot] : -INFINITY;
        });
    }

    // Returns the slot of `node` whose share of the visits is furthest below its probability in `policy`.
    DEVICE int select_interior_slot(const Node &node, const float *policy) const {
        return find_best_slot(
            node, [&](int slot) { return policy[slot] - float(count_visits(node, slot)) / node.visit_count; });
    }

    // Descends from the root to a proven node or a new one, which gets the index `new_index`, and returns its index.
    // The root's move is one with `root_visit_count` visits.
    DEVICE int select_leaf(const float *noise, int root_visit_count, int new_index) const {
        int node_index = 0;
        while (!nodes[node_index].is_proven()) {
            Node &node = nodes[node_index];
            float scores[MOVE_SLOTS];
            compute_improved_logits(node, scores);
            if (node_index != 0) apply_softmax(scores, node.safe.count);
            int slot = node_index == 0 ? select_root_slot(scores, noise, root_visit_count)
                                       : select_interior_slot(node, scores);
            if (node.children[slot] == NO_NODE) {
                create_node(new_index, node.position.play_move(node.safe.moves[slot]), node_index);
                node.children[slot] = new_index;
                return new_index;
            }
            node_index = node.children[slot];
        }
        return node_index;
    }

    // Adds one visit with the value of the node `leaf_index` to that node and its ancestors.
    DEVICE void backup_value(int leaf_index) const {
        float value = nodes[leaf_index].value;
        for (int node_index = leaf_index; node_index != NO_NODE; node_index = nodes[node_index].parent) {
            nodes[node_index].value_sum += value;
            nodes[node_index].visit_count++;
            value *= -DISCOUNT;
        }
    }

  private:
    // Returns the first slot of `node` that maximizes `get_score`.
    template <class Scorer>
    DEVICE static int find_best_slot(const Node &node, Scorer get_score) {
        int best_slot = 0;
        float best_score = -INFINITY;
        for (int slot = 0; slot < node.safe.count; slot++) {
            float score = get_score(slot);
            if (score > best_score) {
                best_score = score;
                best_slot = slot;
            }
        }
        return best_slot;
    }
};

EXPORT get_node_size() { return sizeof(Node); }

// Resets each tree to one of `roots`, and makes that the leaf to evaluate: `leaves` has each tree's node index, and
// `leaf_positions` that node's position.
EXPORT init_roots(Stream stream, int thread_count, Node *nodes, int node_count, const Position *roots, int *leaves,
                  Position *leaf_positions) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Tree tree{nodes + index * node_count};
        tree.create_node(0, roots[index], NO_NODE);
        leaves[index] = 0;
        leaf_positions[index] = roots[index];
    });
}

// Selects each tree's next leaf. `schedules` is [0 to max_considered moves][simulation], and has the visit count of
// the root moves among which sequential halving selects.
EXPORT select_leaves(Stream stream, int thread_count, Node *nodes, int node_count, const float (*noise)[MOVE_SLOTS],
                     const int *schedules, int max_considered, int *leaves, Position *leaf_positions) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Tree tree{nodes + index * node_count};
        const Node &root = tree.nodes[0];
        // The root's own evaluation was its first visit.
        int simulation = root.visit_count - 1, simulation_count = node_count - 1;
        const int *schedule = schedules + min(int{root.safe.count}, max_considered) * simulation_count;
        leaves[index] = tree.select_leaf(noise[index], schedule[simulation], simulation + 1);
        leaf_positions[index] = tree.nodes[leaves[index]].position;
    });
}

// Stores the teacher's `values` and `logits`, [tree][move code], in each unproven leaf, and backs up the leaf's value.
EXPORT backup_leaves(Stream stream, int thread_count, Node *nodes, int node_count, const int *leaves,
                     const float *values, const float (*logits)[MOVE_CODE_COUNT]) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Tree tree{nodes + index * node_count};
        Node &leaf = tree.nodes[leaves[index]];
        if (!leaf.is_proven()) leaf.value = values[index];
        for (int slot = 0; slot < leaf.safe.count; slot++) leaf.logits[slot] = logits[index][leaf.safe.moves[slot]];
        subtract_maximum(leaf.logits, leaf.safe.count);
        tree.backup_value(leaves[index]);
    });
}

// Returns a winning move in `position` if there is one, and otherwise the first legal move.
DEVICE int select_proven_move(Position position) {
    int winning_move = position.find_winning_move();
    if (winning_move != NO_MOVE) return winning_move;
    MoveList legal;
    legal.fill_legal(position);
    return legal.moves[0];
}

// Writes each root's safe `moves` and improved `policy`, both [tree][MOVE_SLOTS] and padded with NO_MOVE and 0, and
// the move that sequential halving selected, with its value.
EXPORT read_roots(Stream stream, int thread_count, Node *nodes, int node_count, const float (*noise)[MOVE_SLOTS],
                  Move (*moves)[MOVE_SLOTS], float (*policy)[MOVE_SLOTS], int *best_moves, float *values) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Tree tree{nodes + index * node_count};
        const Node &root = tree.nodes[0];
        float scores[MOVE_SLOTS] = {};
        if (root.is_proven()) {
            best_moves[index] = select_proven_move(root.position);
            values[index] = root.value;
        } else {
            int max_visits = tree.compute_improved_logits(root, scores);
            int best_slot = tree.select_root_slot(scores, noise[index], max_visits);
            best_moves[index] = root.safe.moves[best_slot];
            values[index] = tree.get_q_value(root, best_slot, root.value);
            apply_softmax(scores, root.safe.count);
        }
        for (int slot = 0; slot < MOVE_SLOTS; slot++) {
            moves[index][slot] = root.safe.get_padded(slot);
            policy[index][slot] = scores[slot];
        }
    });
}
