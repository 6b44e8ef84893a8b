"""Training of the Lines of Action networks by distillation.

The teacher is a large network that runs on the GPU, and the students are the engine's value and policy networks. Run
the stages `play_games`, `train_teacher` and `distill` in that order; `files` describes what they exchange.

These conventions hold throughout. `positions` is an int64 tensor of shape (position count, 2), with the bitboards of
the side to move and of its opponent. A move code is 64 * origin square + target square. `moves` is an int16 tensor of
move codes, of shape (position count, MOVE_SLOTS) and padded with -1, and `policy` has a probability for each. A value
is the expected result for the side to move, from -1 to 1.
"""
