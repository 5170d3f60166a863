# find_package(gradcc) gives one function:
#
#   gradcc_add_library(NAME MODEL FILE [OPENMP] [FILES] [OPTIONS ARGUMENT...])
#
# It makes a static library NAME, with the header NAME.h, from a model file. OPENMP gives it
# threads, FILES gives it NAME_save and NAME_load, and OPTIONS go to `gradcc emit`. The model is
# compiled when CMake configures, which it does again if the file, its imports or gradcc change.
find_program(GRADCC_EXECUTABLE gradcc HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" REQUIRED
  NO_CMAKE_FIND_ROOT_PATH)

function(gradcc_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "OPENMP;FILES" "MODEL" "OPTIONS")
  if(NOT ARG_MODEL OR ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: gradcc_add_library(NAME MODEL FILE [OPENMP] [FILES] [OPTIONS ARGUMENT...])")
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT ARG_OPTIONS MATCHES "--cpu")
    message(FATAL_ERROR "${name} is cross-compiled, so name its processor: OPTIONS --cpu NAME")
  endif()

  get_filename_component(model "${ARG_MODEL}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/gradcc/${name}")
  execute_process(
    COMMAND "${GRADCC_EXECUTABLE}" emit "${model}" --library --name ${name} -o "${folder}/source"
            ${ARG_OPTIONS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE status OUTPUT_QUIET)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "gradcc could not compile ${ARG_MODEL}")
  endif()
  file(STRINGS "${folder}/source/inputs.txt" inputs ENCODING UTF-8)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} "${GRADCC_EXECUTABLE}")

  set(${name}_OPENMP ${ARG_OPENMP})
  set(${name}_FILES ${ARG_FILES})
  add_subdirectory("${folder}/source" "${folder}/build")
endfunction()
