find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)

# Sets `variable` to the folder of an installed Python package, without importing it.
function(kiln_find_python_package variable name)
  set(script "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0], end='')")
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "${script}" OUTPUT_VARIABLE folder ERROR_QUIET)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

kiln_find_python_package(nanobind_package nanobind)
find_package(nanobind 3.1 CONFIG REQUIRED HINTS "${nanobind_package}/cmake")

# Distributions' copies of DLPack predate the C exchange API.
function(kiln_has_exchange_api result folder)
  file(STRINGS "${folder}/dlpack/dlpack.h" found REGEX dlpack_exchange_api)
  if(NOT found)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
kiln_find_python_package(tvm_ffi_package tvm_ffi)
kiln_find_headers(dlpack dlpack/dlpack.h dmlc/dlpack v1.3 include
                  HINTS "${tvm_ffi_package}/include" VALIDATOR kiln_has_exchange_api)

# The project's warnings are not for nanobind's own sources.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

set(package "${CMAKE_CURRENT_BINARY_DIR}/kiln")
nanobind_add_module(kiln_python STABLE_ABI NOMINSIZE LTO NB_SUPPRESS_WARNINGS NB_DOMAIN kiln src/bench.cpp src/tuner.cpp)
kiln_add_unit(kiln_python launching
  src/call.cpp
  src/elementwise.cpp
  src/frameworks.cpp
  src/kernels.cpp
  src/launch.cpp
  src/module.cpp
  src/ops.cpp
  src/values.cpp)
target_include_directories(kiln_python SYSTEM PRIVATE "${KILN_dlpack_INCLUDE_DIR}")
target_link_libraries(kiln_python PRIVATE kiln::bench kiln_internals)
target_compile_options(kiln_python PRIVATE ${warnings} -fno-plt)
target_compile_definitions(kiln_python PRIVATE KILN_VERSION="${PROJECT_VERSION}")
# Frameworks carry their own fmt and JSON, whose symbols must not mix with these, and may load an older libstdc++.
target_link_options(kiln_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
  # The command uses the same NVRTC as the package, so that what it precompiles is what the package looks for.
  target_compile_definitions(kiln_command PRIVATE KILN_IN_WHEEL)
  target_link_options(kiln_command PRIVATE -static-libstdc++)
  install(TARGETS kiln_python DESTINATION kiln COMPONENT python)
  install(TARGETS kiln_command DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
else()
  # With this, the build folder's python/ is the whole package.
  file(GLOB python_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/kiln" kiln/*.py* kiln/py.typed)
  foreach(file IN LISTS python_files)
    configure_file(kiln/${file} "${package}/${file}" COPYONLY)
  endforeach()
endif()
