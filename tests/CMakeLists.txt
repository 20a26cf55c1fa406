FetchContent_Declare(doctest GIT_REPOSITORY https://github.com/doctest/doctest.git GIT_TAG v2.5.2 GIT_SHALLOW TRUE
                     SYSTEM FIND_PACKAGE_ARGS 2.4.8)
FetchContent_MakeAvailable(doctest)
find_file(KILN_DOCTEST_MODULE doctest.cmake HINTS "${doctest_DIR}" "${doctest_SOURCE_DIR}/scripts/cmake" REQUIRED)
include("${KILN_DOCTEST_MODULE}")

# localedef objects to the categories that the file leaves out, and writes the locale all the same.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/locales")
execute_process(COMMAND localedef --force -i "${CMAKE_CURRENT_SOURCE_DIR}/support/comma.locale"
                        "${CMAKE_CURRENT_BINARY_DIR}/locales/comma" OUTPUT_QUIET ERROR_QUIET)

# Assertions take long to optimize, and gain little from it.
add_compile_options($<$<CONFIG:Release>:-O1>)

add_library(test_support OBJECT support/main.cpp support/support.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC kiln::kiln kiln_internals doctest::doctest Threads::Threads)
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           KILN_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}" KILN_TEST_LOCALES="${CMAKE_CURRENT_BINARY_DIR}/locales")

function(kiln_add_tests label)
  add_executable(${label}_tests ${ARGN})
  target_link_libraries(${label}_tests PRIVATE test_support)
  doctest_discover_tests(${label}_tests TEST_PREFIX "${label}/" PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

kiln_add_tests(host ops/elementwise_plan_test.cpp ops/selection_plan_test.cpp)
kiln_add_unit(host_tests compiling
  core/float16_test.cpp
  core/tensor_test.cpp
  core/values_test.cpp
  cuda/nvrtc_test.cpp
  compile/compile_test.cpp
  compile/precompiled_header_test.cpp
  compile/signature_test.cpp
  tools/manifest_test.cpp
  tools/precompile_test.cpp
  ops/catalog_test.cpp
  ops/layout_test.cpp
  ops/maximum_path_reference_test.cpp
  ops/selection_reference_test.cpp)
kiln_add_unit(host_tests cache
  cache/concurrency_test.cpp
  cache/disk_cache_test.cpp
  cache/entry_test.cpp
  cache/invalidation_test.cpp
  cache/limits_test.cpp
  cache/recording_test.cpp
  cache/shipping_test.cpp)
kiln_add_unit(host_tests bench
  bench/activities_test.cpp
  bench/compare_test.cpp
  bench/kernels_test.cpp
  bench/layouts_test.cpp
  bench/report_files_test.cpp
  bench/sweep_test.cpp
  bench/tables_test.cpp
  bench/timing_test.cpp
  tune/race_test.cpp)
target_link_libraries(host_tests PRIVATE kiln::bench)

# Linked under the driver's name, it is what Kiln then gets when it opens libcuda.so.1.
add_library(fake_driver SHARED fake_driver/fake_driver.cpp)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake_driver)
target_include_directories(fake_driver PRIVATE ../include)
target_link_libraries(fake_driver PRIVATE kiln_internals)
# RPATH, unlike RUNPATH, comes before a real driver on LD_LIBRARY_PATH.
target_link_options(fake_driver INTERFACE LINKER:--disable-new-dtags)

kiln_add_tests(fake_driver)
kiln_add_unit(fake_driver_tests launch
  launch/allocation_test.cpp
  launch/arguments_test.cpp
  launch/config_test.cpp
  launch/context_test.cpp
  launch/lifetime_test.cpp
  launch/threads_test.cpp
  tune/stored_choices_test.cpp
  tune/tuner_test.cpp)
kiln_add_unit(fake_driver_tests ops
  ops/elementwise_test.cpp
  ops/gemv_test.cpp
  ops/maximum_path_test.cpp
  ops/selection_test.cpp
  ops/timestep_embedding_test.cpp)
target_link_libraries(fake_driver_tests PRIVATE fake_driver kiln::bench)

kiln_add_tests(gpu ops/selection_gpu_test.cpp ops/timestep_embedding_gpu_test.cpp)
kiln_add_unit(gpu_tests launch
  launch/host_program_gpu_test.cpp
  launch/launch_gpu_test.cpp
  bench/data_gpu_test.cpp
  ops/elementwise_gpu_test.cpp
  ops/gemv_gpu_test.cpp
  ops/maximum_path_gpu_test.cpp
  ops/maximum_path_status_gpu_test.cpp)
find_library(kiln_cudart NAMES libcudart.so.13 libcudart.so.12 NAMES_PER_DIR NO_CACHE REQUIRED
             HINTS "${kiln_nvrtc_dir}" "${kiln_nvrtc_dir}64" "${kiln_nvrtc_dir}/../../cuda_runtime/lib")
target_link_libraries(gpu_tests PRIVATE kiln::bench "${kiln_cudart}")
# Most of its time goes to the host reference.
set_source_files_properties(ops/selection_gpu_test.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

# Another test's kernels would be in these ones' times.
add_executable(timer_tests bench/profile_gpu_test.cpp bench/timing_gpu_test.cpp tune/tuner_gpu_test.cpp)
target_link_libraries(timer_tests PRIVATE test_support kiln::bench "${kiln_cudart}")
doctest_discover_tests(timer_tests TEST_PREFIX gpu/ PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 600 RUN_SERIAL ON)

set(consumer_options "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DKILN_fmt_INCLUDE_DIR=${KILN_fmt_INCLUDE_DIR}"
                     "-DKILN_xxhash_INCLUDE_DIR=${KILN_xxhash_INCLUDE_DIR}" "-DKILN_json_INCLUDE_DIR=${KILN_json_INCLUDE_DIR}"
                     -G "${CMAKE_GENERATOR}")
# The consumer is a project of its own. This gives the linter its flags and its generated headers.
add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL consumer/main.cpp consumer/timer.cpp)
target_link_libraries(consumer_sources PRIVATE kiln::bench)
kiln_add_kernels(consumer_sources DIRECTORY consumer/kernels FILES fill.cu parts/value.cuh)
foreach(how install fetch)
  add_test(NAME "consumer/${how}" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/consumer/check" ${how} "${CMAKE_COMMAND}"
                                           "${PROJECT_BINARY_DIR}" ${consumer_options})
  set_tests_properties("consumer/${how}" PROPERTIES LABELS consumer)
endforeach()

if(KILN_BUILD_COMMAND)
  kiln_add_tests(command cli/bench_test.cpp cli/command_test.cpp)
  target_compile_definitions(command_tests PRIVATE KILN_COMMAND="$<TARGET_FILE:kiln_command>")
  target_link_libraries(command_tests PRIVATE kiln::bench)
  add_dependencies(command_tests kiln_command)
  target_sources(gpu_tests PRIVATE cli/bench_gpu_test.cpp)
  target_compile_definitions(gpu_tests PRIVATE KILN_COMMAND="$<TARGET_FILE:kiln_command>")
  add_dependencies(gpu_tests kiln_command)
endif()

if(KILN_BUILD_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  # The path that found nanobind also finds pytest.
  set(python_environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python:$ENV{PYTHONPATH}" PYTHONDONTWRITEBYTECODE=1
                         "KILN_FAKE_DRIVER=$<TARGET_SONAME_FILE:fake_driver>")
  function(kiln_add_pytest label file)
    add_test(NAME "${label}/pytest ${file}" COMMAND "${Python_EXECUTABLE}" -m pytest -q -rs "python/test_${file}.py"
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties("${label}/pytest ${file}" PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77
                                                               ENVIRONMENT "${python_environment}")
  endfunction()
  foreach(file package compile launch tuner bench plot)
    kiln_add_pytest(python ${file})
  endforeach()
  kiln_add_pytest(consumer install)
  foreach(file torch torch_compile cupy elementwise gemv maximum_path selection tuner_gpu bench_gpu)
    kiln_add_pytest(gpu ${file})
  endforeach()
  set_tests_properties("gpu/pytest bench_gpu" "gpu/pytest tuner_gpu" PROPERTIES RUN_SERIAL ON)
endif()

if(KILN_BUILD_FUZZER)
  add_executable(entry_fuzzer cache/entry_fuzzer.cpp)
  target_link_libraries(entry_fuzzer PRIVATE kiln::kiln kiln_internals)
  target_link_options(entry_fuzzer PRIVATE -fsanitize=fuzzer)
endif()

function(kiln_test_example label name pattern)
  add_test(NAME "${label}/the example ${name}"
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run_example" $<TARGET_FILE:example_${name}> "${pattern}")
  set_tests_properties("${label}/the example ${name}" PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77)
endfunction()

if(KILN_BUILD_EXAMPLES)
  kiln_test_example(host tour "compiled in.*read from the cache")
  kiln_test_example(gpu benchmark "20 launches of.*geometric mean.*The 3 largest")
  kiln_test_example(gpu cub "1 3 6 10.*0.5 2 4.5 8")
  kiln_test_example(gpu elementwise "10.5 30.25 20.5 40.25")
  kiln_test_example(gpu first_kernel "12 24 36")
  kiln_test_example(gpu gemv "0 12 0.*36 48")
  kiln_test_example(gpu maximum_path "2 1 2 2 1 0")
  kiln_test_example(gpu median "2 7 at 3 0.*4 9 at 0 2")
  kiln_test_example(gpu specialize "0.5 -1 1.5 -2 2.5 -3.*0.5 0 1.5 0 2.5 0")
  kiln_test_example(gpu timestep_embedding "1 1 0 0 0.54 1 0.84 0.01")
  kiln_test_example(gpu tour ": right.*GPU time")
  kiln_test_example(gpu tuning "goes to.*x is now -2")
endif()

if(KILN_BUILD_EXAMPLES AND KILN_BUILD_COMMAND)
  add_test(NAME "gpu/the example ship" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run_example" "${PROJECT_SOURCE_DIR}/examples/ship"
                                               "Run from the shipped cache.*0.5 0 1.5 0 2.5 0" "${PROJECT_BINARY_DIR}")
  set_tests_properties("gpu/the example ship" PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endif()
