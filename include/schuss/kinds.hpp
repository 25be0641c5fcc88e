// The choices that a config names and a kernel acts on.
#pragma once

namespace schuss {

enum class Loss { logistic, squared, hinge };
enum class Algorithm { sgd, saga };
enum class Decay { constant, inverse, inverse_sqrt };
enum class Sampling { shuffle, blocks, uniform, sequential };
enum class Precision { float32, float64 };
enum class Layout { dense, csr };
enum class Task { classification, regression };

// How a step is spread over a GPU: on one block, on a cooperative grid, or as three launches.
enum class Plan { block, grid, split };

}  // namespace schuss
