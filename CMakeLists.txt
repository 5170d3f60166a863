cmake_minimum_required(VERSION 3.18)
project(gradcc VERSION 0.3.1 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

option(GRADCC_WERROR "Treat warnings as errors" OFF)
option(GRADCC_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

# Assertions guard the compiler's invariants, so they stay on in every build type.
add_compile_options(-UNDEBUG -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
if(GRADCC_WERROR)
  add_compile_options(-Werror)
endif()
if(GRADCC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
include(CTest)

# One static library for each folder of the compiler. SOURCES may hold patterns, of which EXCEPT
# takes some matches back.
function(gradcc_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;EXCEPT;LINKS" ${ARGN})
  set(sources)
  foreach(source ${ARG_SOURCES})
    if(source MATCHES "[*]")
      file(GLOB source CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    endif()
    list(APPEND sources ${source})
  endforeach()
  list(REMOVE_ITEM sources "" ${ARG_EXCEPT})
  add_library(gradcc_${name} STATIC ${sources})
  target_include_directories(gradcc_${name} PUBLIC ${PROJECT_SOURCE_DIR}/compiler)
  target_link_libraries(gradcc_${name} PUBLIC ${ARG_LINKS})
endfunction()

# One cmocka program, run by CTest.
function(gradcc_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(test_${name} ${ARG_SOURCES})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(test_${name} PRIVATE GRADCC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(test_${name} PRIVATE ${ARG_LINKS} PkgConfig::cmocka)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# Compiles C++ or CUDA sources for the simulator, and puts the objects' names in `objects`. The C
# compiler takes them as C++, as it does in an emitted folder.
function(gradcc_simulated objects)
  set(cuda ${PROJECT_SOURCE_DIR}/templates/cuda)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${cuda}/*.h ${cuda}/*.cuh
    ${PROJECT_SOURCE_DIR}/runtime/core/*.h ${CMAKE_CURRENT_SOURCE_DIR}/*.cuh)
  get_directory_property(flags COMPILE_OPTIONS)
  list(FILTER flags EXCLUDE REGEX "prototypes")
  if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    list(APPEND flags -fno-sanitize=function) # it needs the C++ library
  endif()
  set(made)
  foreach(source ${ARGN})
    get_filename_component(name ${source} NAME)
    get_filename_component(path ${source} ABSOLUTE)
    add_custom_command(OUTPUT ${name}.o
      COMMAND ${CMAKE_C_COMPILER} -x c++ -std=c++17 -fno-exceptions -fno-rtti -fno-strict-aliasing
              -O1 ${flags} -I${PROJECT_SOURCE_DIR} -I${cuda} -I${cuda}/sim -c -o ${name}.o ${path}
      DEPENDS ${path} ${headers}
      VERBATIM)
    list(APPEND made ${name}.o)
  endforeach()
  set(${objects} ${made} PARENT_SCOPE)
endfunction()

if(BUILD_TESTING)
  pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
endif()

# The files that gradcc writes out are built into it, so that bin/gradcc stands alone.
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  compiler/driver/*.mk compiler/driver/*.cmake models/library/*.py runtime/*.[ch] templates/*.[ch] templates/*.cpp
  templates/*.cu templates/*.cuh compiler/*.html compiler/*.css compiler/*.js runtime/*.html
  runtime/*.css runtime/*.js)
list(SORT resources)
list(JOIN resources "\n" resource_lines)
file(CONFIGURE OUTPUT resources.txt CONTENT "${resource_lines}\n")
add_custom_command(OUTPUT resource_table.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DLIST=resources.txt
          -DOUTPUT=resource_table.c -P ${PROJECT_SOURCE_DIR}/compiler/support/resources.cmake
  DEPENDS ${resources} ${PROJECT_BINARY_DIR}/resources.txt compiler/support/resources.cmake
  VERBATIM)
gradcc_library(resources SOURCES compiler/support/resources.c resource_table.c)

foreach(part
    compiler/support compiler/ir compiler/frontend/syntax compiler/frontend compiler/passes
    compiler/backend/cpu compiler/backend compiler/inspect compiler/driver runtime templates
    packaging)
  add_subdirectory(${part})
endforeach()

install(FILES compiler/driver/package/gradccConfig.cmake DESTINATION lib/cmake/gradcc)

if(BUILD_TESTING)
  file(GLOB suites CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
  foreach(suite ${suites})
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endif()
