find_package(GTest REQUIRED)
file(GLOB unit_test_sources CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit_tests ${unit_test_sources})
target_link_libraries(unit_tests PRIVATE pinfold_verbs pinfold_stepd GTest::gmock GTest::gtest_main)
# Tests leave most fields of a struct at their defaults. Optimising them takes longer than it saves.
target_compile_options(unit_tests PRIVATE -Wno-missing-field-initializers -O0 -U_FORTIFY_SOURCE)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${PINFOLD_UNITY})
add_test(NAME unit_tests COMMAND unit_tests)

# Whole steps on a fake Slurm and a fake kernel, which gets these calls through the linker.
file(GLOB step_test_sources CONFIGURE_DEPENDS step/*.cpp)
add_executable(step_tests ${step_test_sources})
target_link_libraries(step_tests PRIVATE pinfold_slurmd pinfold_stepd pinfold_control_plain pinfold_release
                                         GTest::gmock GTest::gtest_main)
foreach(call open read write access mmap syscall sched_getaffinity sched_setaffinity)
  target_link_options(step_tests PRIVATE LINKER:--wrap=${call})
endforeach()
target_compile_options(step_tests PRIVATE -Wno-missing-field-initializers -O0 -U_FORTIFY_SOURCE)
set_target_properties(step_tests PROPERTIES UNITY_BUILD ${PINFOLD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
add_test(NAME step_tests COMMAND step_tests)

find_program(BATS bats REQUIRED)
find_program(JQ jq REQUIRED)
find_program(LSTOPO lstopo-no-graphics REQUIRED)
file(GLOB command_tests CONFIGURE_DEPENDS cli/*.bats)
foreach(file ${command_tests})
  cmake_path(GET file STEM name)
  add_test(NAME command_${name} COMMAND ${CMAKE_COMMAND} -E env PINFOLD=$<TARGET_FILE:pinfold> ${BATS} ${file})
endforeach()

# `tests/run bench` builds and runs these.
find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(benchmarks EXCLUDE_FROM_ALL bench/planning.cpp)
  target_link_libraries(benchmarks PRIVATE pinfold_verbs benchmark::benchmark_main)
  target_compile_options(benchmarks PRIVATE -Wno-missing-field-initializers)
  add_executable(run_benchmark EXCLUDE_FROM_ALL bench/run.cpp)
  target_link_libraries(run_benchmark PRIVATE pinfold_run)
  target_compile_options(run_benchmark PRIVATE -Wno-missing-field-initializers)
  add_executable(audit_benchmark EXCLUDE_FROM_ALL bench/audit.cpp)
  target_link_libraries(audit_benchmark PRIVATE pinfold_verbs)
  target_compile_options(audit_benchmark PRIVATE -Wno-missing-field-initializers -O0 -U_FORTIFY_SOURCE)
endif()

# tests/run links it with clang's libFuzzer. Here it is compiled for the compiler's and the linter's eyes.
add_library(fuzz_config OBJECT fuzz/capture.cpp fuzz/config.cpp)
target_link_libraries(fuzz_config PRIVATE pinfold_target)
