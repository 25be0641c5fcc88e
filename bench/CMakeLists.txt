# The GPU kit's own programs, each also built on the emulator for its rehearsal.
schuss_objects(schuss_tune tune.cpp)

add_executable(schuss-tune-emulated)
target_link_libraries(schuss-tune-emulated PRIVATE schuss_tune schuss_on_emulator)

file(CONFIGURE OUTPUT calibrate.cpp CONTENT "#include \"bench/calibrate.cu\"\n")
add_executable(schuss-calibrate-emulated ${CMAKE_CURRENT_BINARY_DIR}/calibrate.cpp)
target_link_libraries(schuss-calibrate-emulated PRIVATE schuss_on_emulator)

if(SCHUSS_HAS_CUDA)
  add_executable(schuss-tune)
  target_link_libraries(schuss-tune PRIVATE schuss_tune schuss)
  add_executable(schuss-calibrate calibrate.cu)
  target_link_libraries(schuss-calibrate PRIVATE schuss schuss_nvcc)
endif()
