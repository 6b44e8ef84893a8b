// The single translation unit of the training kernels.
//
// kernels.py compiles it after defining its own constants and those of loa_tui/engine/kernel/constants.py as macros.
// Array shapes are written as [axis][axis]. Unless a kernel's comment says otherwise, it runs one thread per position.
#include "batch_rules.cuh"
#include "labels.cuh"
#include "policy_inputs.cuh"
#include "tables.cuh"
#include "teacher_inputs.cuh"
#include "tree_search.cuh"
#include "value_inputs.cuh"
