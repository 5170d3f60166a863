pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
find_package(Threads REQUIRED)

# The path by which gradcc will load one of LLVM's shared libraries: the name that a program linked
# to it would use, which needs no development package and outlives a patch release.
function(llvm_shared_library variable)
  llvm_config(folder --libdir)
  find_library(${variable}_FILE NAMES ${ARGN} PATHS ${folder} NO_DEFAULT_PATH REQUIRED)
  get_filename_component(path ${${variable}_FILE} REALPATH)
  get_filename_component(folder ${path} DIRECTORY)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${path} OUTPUT_VARIABLE headers)
  if(headers MATCHES "SONAME +([^ \n]+)")
    set(path ${folder}/${CMAKE_MATCH_1})
  endif()
  set(${variable} ${path} CACHE INTERNAL "")
endfunction()

llvm_shared_library(GRADCC_LIBCLANG clang)
llvm_shared_library(GRADCC_LIBLLVM LLVM)
llvm_config(llvm_include --includedir)

gradcc_library(inspect SOURCES *.c
  LINKS gradcc_backend gradcc_runtime PkgConfig::jansson unistring Threads::Threads m ${CMAKE_DL_LIBS})
target_include_directories(gradcc_inspect SYSTEM PRIVATE ${llvm_include})
target_compile_definitions(gradcc_inspect PRIVATE
  GRADCC_LIBCLANG="${GRADCC_LIBCLANG}" GRADCC_LIBLLVM="${GRADCC_LIBLLVM}")
