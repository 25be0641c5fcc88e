# The sources, in the groups that tests also build with sanitizers or on the emulator.
function(schuss_sources name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  set(${name} ${ARGN} PARENT_SCOPE)
endfunction()

schuss_sources(SCHUSS_MATRIX
  src/base/buffer.cpp
  src/data/join.cpp
  src/data/shape.cpp
  src/data/synthetic.cpp)

schuss_sources(SCHUSS_READERS
  src/base/text.cpp
  src/data/check.cpp
  src/data/dataset.cpp
  src/data/input.cpp
  src/data/labels.cpp
  src/data/libsvm.cpp
  src/data/npy.cpp
  src/data/numpy_files.cpp)

schuss_sources(SCHUSS_CPU
  kernels/cpu/dense.cpp
  kernels/cpu/sparse.cpp
  src/backend/cpu/cpu_backend.cpp)

schuss_sources(SCHUSS_SOLVER
  src/backend/choose.cpp
  src/backend/self_check.cpp
  src/base/files.cpp
  src/config/config.cpp
  src/config/settings.cpp
  src/config/table.cpp
  src/model/model_file.cpp
  src/model/predictions.cpp
  src/model/scoring.cpp
  src/solver/benchmark.cpp
  src/solver/objective.cpp
  src/solver/passes.cpp
  src/solver/setup.cpp
  src/solver/train.cpp)

# The CUDA backend's host side. It includes no CUDA header.
schuss_sources(SCHUSS_SCHEDULER
  src/backend/cuda/cuda_backend.cpp
  src/backend/cuda/dense_plan.cpp
  src/backend/cuda/feed.cpp
  src/backend/cuda/sparse_plan.cpp)

schuss_sources(SCHUSS_KERNELS
  kernels/cuda/dense.cu
  kernels/cuda/maps.cu
  kernels/cuda/scores.cu
  kernels/cuda/sparse.cu)

schuss_sources(SCHUSS_CLI
  src/cli/bench_command.cpp
  src/cli/console.cpp
  src/cli/doctor_command.cpp
  src/cli/main.cpp
  src/cli/model_commands.cpp
  src/cli/results.cpp
  src/cli/run_directory.cpp
  src/cli/train_command.cpp)
