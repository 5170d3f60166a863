# Builds the static library @NAME@, alone or under add_subdirectory. Written by gradcc, which is not
# needed to use it.
cmake_minimum_required(VERSION 3.18)
project(@NAME@ LANGUAGES C)

option(@NAME@_OPENMP "Run on several threads" OFF)
option(@NAME@_FILES "Add @NAME@_save and @NAME@_load, which need zlib and Jansson" OFF)

set(kernels@KERNELS@)
add_library(@NAME@ STATIC ${kernels}@PLAIN@)
set_target_properties(@NAME@ PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
target_include_directories(@NAME@ INTERFACE include PRIVATE .)
target_link_libraries(@NAME@ PRIVATE m)

# These come after the build type's flags: kernels need optimising, and NaN must propagate.
target_compile_options(@NAME@ PRIVATE -O2 -fno-fast-math -ffp-contract=fast -fno-math-errno)
# The rest is plain code, so that an older CPU gets a status rather than an illegal instruction.
set_source_files_properties(${kernels} PROPERTIES COMPILE_FLAGS "@TARGET_FLAGS@")

if(@NAME@_OPENMP)
  find_package(OpenMP REQUIRED COMPONENTS C)
  target_link_libraries(@NAME@ PRIVATE OpenMP::OpenMP_C)
endif()

if(@NAME@_FILES)
  target_sources(@NAME@ PRIVATE@FILE_SOURCES@)
  target_compile_definitions(@NAME@ PRIVATE GC_WITHOUT_ZIP)
  target_link_libraries(@NAME@ PRIVATE jansson z)
endif()
