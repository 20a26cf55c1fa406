cmake_minimum_required(VERSION 4.4)
project(kiln VERSION 0.1.0 DESCRIPTION "A JIT kernel runtime for CUDA" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Kiln needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name a newer one in CXX, and configure a fresh build folder.")
endif()

option(KILN_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_COMMAND "Build the kiln command" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_PYTHON "Build the Python package; needs nanobind" OFF)
option(KILN_BUILD_FUZZER "Build the libFuzzer target; needs clang and -fsanitize=fuzzer-no-link" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_CXX_STANDARD 23)
  set(CMAKE_CXX_EXTENSIONS OFF)
  add_compile_options(-Wall -Wextra -Wconversion -Wno-sign-conversion -Wshadow)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
include(cmake/cuda.cmake)
include(cmake/dependencies.cmake)
include(cmake/add_kernels.cmake)
include(cmake/embed.cmake)
include(cmake/units.cmake)

# What code needs in order to include Kiln's private headers.
add_library(kiln_internals INTERFACE)
target_include_directories(kiln_internals INTERFACE runtime kernel_sources "${PROJECT_BINARY_DIR}/generated")
target_include_directories(kiln_internals SYSTEM INTERFACE ${kiln_cuda_include_dirs} "${KILN_fmt_INCLUDE_DIR}"
                                                           "${KILN_xxhash_INCLUDE_DIR}" "${KILN_json_INCLUDE_DIR}")
target_compile_definitions(kiln_internals INTERFACE FMT_HEADER_ONLY)

function(kiln_add_library target export_name)
  add_library(${target} ${ARGN})
  add_library(kiln::${export_name} ALIAS ${target})
  target_compile_features(${target} PUBLIC cxx_std_23)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                              "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:kiln_internals> Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name} POSITION_INDEPENDENT_CODE ON
                                             INSTALL_RPATH "$ORIGIN")
endfunction()

# This code runs once for each variant, and then its time goes to faulting it in, so small is fast.
kiln_add_library(kiln_loading loading OBJECT)
target_compile_options(kiln_loading PRIVATE $<$<CONFIG:Release>:-Os>)
target_compile_definitions(kiln_loading PRIVATE KILN_BUILD_NVRTC_DIR="${kiln_nvrtc_dir}")
kiln_add_unit(kiln_loading loading
  runtime/core/busy.cpp
  runtime/core/file.cpp
  runtime/core/file_lock.cpp
  runtime/core/unnamed_file.cpp
  runtime/core/json_place.cpp
  runtime/core/settings.cpp
  runtime/core/target.cpp
  runtime/core/template_argument.cpp
  runtime/cuda/driver.cpp
  runtime/cuda/locations.cpp
  runtime/cuda/nvrtc.cpp
  runtime/cuda/nvrtc_guard.cpp
  runtime/cuda/shared_library.cpp
  runtime/compile/compile.cpp
  runtime/compile/header_recorder.cpp
  runtime/compile/preamble.cpp
  runtime/compile/precompiled_header.cpp
  runtime/compile/recipe.cpp
  runtime/compile/search_path.cpp
  runtime/compile/signature.cpp
  runtime/cache/budget.cpp
  runtime/cache/cached_compile.cpp
  runtime/cache/choices.cpp
  runtime/cache/difference.cpp
  runtime/cache/disk_cache.cpp
  runtime/cache/entry.cpp
  runtime/cache/key.cpp
  runtime/cache/layout.cpp
  runtime/cache/lookup.cpp
  runtime/cache/maintenance.cpp
  runtime/cache/recording.cpp
  runtime/launch/device.cpp
  runtime/launch/libraries.cpp
  runtime/launch/module.cpp
  runtime/launch/program_state.cpp
  runtime/launch/symbols.cpp)
kiln_add_unit(kiln_loading tools
  runtime/tools/doctor.cpp
  runtime/tools/manifest.cpp
  runtime/tools/precompile.cpp
  runtime/tools/workers.cpp)
kiln_embed(kiln_loading kiln/detail/signature.cuh kiln/types.cuh kiln/vector.cuh)

kiln_add_library(kiln kiln $<TARGET_OBJECTS:kiln_loading>)
kiln_add_unit(kiln launch
  runtime/core/digest.cpp
  runtime/core/dtype.cpp
  runtime/core/float16.cpp
  runtime/core/tensor.cpp
  runtime/launch/arguments.cpp
  runtime/launch/buffer.cpp
  runtime/launch/context.cpp
  runtime/launch/function.cpp
  runtime/launch/in_threads.cpp
  runtime/launch/program.cpp
  runtime/launch/scratch.cpp
  runtime/launch/stream.cpp
  runtime/launch/variant.cpp
  runtime/launch/variant_table.cpp
  runtime/launch/warm.cpp)
kiln_add_unit(kiln ops
  runtime/ops/catalog.cpp
  runtime/ops/common.cpp
  runtime/ops/gemv_operands.cpp
  runtime/ops/gemv_variants.cpp
  runtime/ops/layout.cpp
  runtime/ops/maximum_path_checks.cpp
  runtime/ops/overlap.cpp
  runtime/ops/promotion.cpp
  runtime/ops/selection.cpp
  runtime/ops/selection_kernels.cpp
  runtime/ops/selection_plan.cpp)
kiln_add_unit(kiln elementwise
  runtime/ops/arithmetic.cpp
  runtime/ops/elementwise.cpp
  runtime/ops/elementwise_catalog.cpp
  runtime/ops/elementwise_kernels.cpp
  runtime/ops/elementwise_plan.cpp
  runtime/ops/elementwise_reads.cpp
  runtime/ops/elementwise_short_rows.cpp
  runtime/ops/elementwise_sides.cpp
  runtime/ops/elementwise_skewed.cpp
  runtime/ops/elementwise_text.cpp
  runtime/ops/elementwise_tiles.cpp
  runtime/ops/elementwise_walk.cpp)
# Each opens a namespace of its own, so it is compiled alone.
target_sources(kiln PRIVATE
  runtime/ops/gated_gemv.cpp
  runtime/ops/maximum_path.cpp
  runtime/ops/sparse_gemv.cpp
  runtime/ops/timestep_embedding.cpp)
kiln_embed(kiln
  ops/divisor.hpp
  ops/elementwise/band.cuh
  ops/elementwise/expression.cuh
  ops/elementwise/operand.cuh
  ops/elementwise/plan.hpp
  ops/elementwise/sides.cuh
  ops/elementwise/skewed.cuh
  ops/elementwise/tile.cuh
  ops/elementwise/visit.cuh
  ops/elementwise/walk.cuh
  ops/gated_gemv.cu
  ops/gemv/active_rows.cuh
  ops/gemv/cluster_sum.cuh
  ops/gemv/common.cuh
  ops/gemv/plan.hpp
  ops/gemv/row_dots.cuh
  ops/gemv/tile_sums.cuh
  ops/hardware.hpp
  ops/maximum_path.cu
  ops/maximum_path/block.cuh
  ops/maximum_path/lengths.cuh
  ops/maximum_path/load.cuh
  ops/maximum_path/output.cuh
  ops/maximum_path/plan.hpp
  ops/maximum_path/search.cuh
  ops/maximum_path/walk.cuh
  ops/selection/crew.cuh
  ops/selection/histogram.cuh
  ops/selection/network.cuh
  ops/selection/pass.cuh
  ops/selection/plan.hpp
  ops/selection/planes.cuh
  ops/selection/portion.cuh
  ops/selection/slice.cuh
  ops/selection/team.cuh
  ops/sparse_gemv.cu
  ops/timestep_embedding.cu
  ops/timestep_embedding_plan.hpp
  ops/warp.cuh)

kiln_add_library(kiln_bench bench)
kiln_add_unit(kiln_bench timing
  runtime/bench/activities.cpp
  runtime/bench/data.cpp
  runtime/bench/event_sampler.cpp
  runtime/bench/event_timer.cpp
  runtime/bench/graph_sampler.cpp
  runtime/bench/host_sampler.cpp
  runtime/bench/layouts.cpp
  runtime/bench/profile.cpp
  runtime/bench/sampler.cpp
  runtime/bench/stage.cpp
  runtime/bench/statistics.cpp
  runtime/bench/timing.cpp
  runtime/bench/trace_sampler.cpp
  runtime/cuda/cupti.cpp)
kiln_add_unit(kiln_bench reports
  runtime/bench/chrome_trace.cpp
  runtime/bench/compare.cpp
  runtime/bench/page.cpp
  runtime/bench/report.cpp
  runtime/bench/report_files.cpp
  runtime/bench/sweep.cpp
  runtime/bench/tables.cpp)
kiln_add_unit(kiln_bench tuning
  runtime/tune/chooser.cpp
  runtime/tune/contest.cpp
  runtime/tune/descriptions.cpp
  runtime/tune/race.cpp
  runtime/tune/stand_in.cpp
  runtime/tune/trial_data.cpp
  runtime/tune/tuner.cpp)
kiln_embed(kiln_bench bench/elements.cu bench/instruments.cu bench/strided.hpp tune/copy_changes.cu)
target_compile_definitions(kiln_bench PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_bench PUBLIC kiln)

if(KILN_BUILD_COMMAND)
  kiln_find_headers(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.7.2 include)
  add_executable(kiln_command
    runtime/suites/elementwise.cpp
    runtime/suites/gemv.cpp
    runtime/suites/maximum_path.cpp
    runtime/suites/runtime.cpp
    runtime/suites/selection.cpp
    runtime/suites/timestep_embedding.cpp)
  kiln_add_unit(kiln_command commands
    runtime/cli/bench_commands.cpp
    runtime/cli/cache_commands.cpp
    runtime/cli/doctor_command.cpp
    runtime/cli/main.cpp
    runtime/cli/precompile_command.cpp)
  kiln_embed(kiln_command bench/elementwise_reference.cu bench/gemv_reference.cu bench/timestep_embedding_reference.cu)
  add_executable(kiln::command ALIAS kiln_command)
  target_include_directories(kiln_command SYSTEM PRIVATE "${KILN_cli11_INCLUDE_DIR}")
  target_link_libraries(kiln_command PRIVATE kiln_bench kiln_internals)
  target_compile_definitions(kiln_command PRIVATE KILN_VERSION="${PROJECT_VERSION}")
  target_compile_options(kiln_command PRIVATE $<$<CONFIG:Release>:-Os>)
  # These time code on the host, which an application would compile for speed.
  set_source_files_properties(runtime/suites/maximum_path.cpp runtime/suites/runtime.cpp runtime/suites/selection.cpp
                              PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
  set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln EXPORT_NAME command
                                                INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endif()

include(cmake/install.cmake)

if(KILN_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(KILN_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
