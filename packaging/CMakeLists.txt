# What is installed beside bin/gradcc, and the packages: `cpack --config build/CPackConfig.cmake`.

# The manual page and the completion come from the tables that gradcc's parser reads.
add_executable(describe describe.c ${PROJECT_SOURCE_DIR}/compiler/driver/usage.c)
target_link_libraries(describe PRIVATE gradcc_support)
target_compile_definitions(describe PRIVATE GRADCC_VERSION="${PROJECT_VERSION}")
add_custom_command(OUTPUT gradcc.1 gradcc.1.gz gradcc.bash
  COMMAND describe manual gradcc.1
  COMMAND gzip -9 --no-name --keep --force gradcc.1
  COMMAND describe completion tables.bash
  COMMAND ${CMAKE_COMMAND} -E cat tables.bash ${CMAKE_CURRENT_SOURCE_DIR}/completion.bash > gradcc.bash
  DEPENDS describe completion.bash
  VERBATIM)
add_custom_target(manual DEPENDS gradcc.1.gz gradcc.bash)
add_dependencies(gradcc manual)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gradcc.1.gz DESTINATION share/man/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gradcc.bash
  DESTINATION share/bash-completion/completions RENAME gradcc)
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/gradcc)
install(FILES ../LICENSE DESTINATION share/doc/gradcc RENAME copyright)
install(DIRECTORY ../docs DESTINATION share/doc/gradcc)
install(DIRECTORY ../models DESTINATION share/gradcc
  FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
# The pages and their examples reach the models as they do in the source tree.
install(CODE [[file(CREATE_LINK ../../gradcc/models
  "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/doc/gradcc/models" SYMBOLIC)]])

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_FILE_NAME gradcc-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The gradcc authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler from PyTorch model files to training programs")
set(CPACK_PACKAGE_DESCRIPTION
  "gradcc checks a model's shapes, differentiates and fuses it, and emits a\n\
standalone training program in C or CUDA. It needs neither Python nor PyTorch.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# Beside the libraries that gradcc links: what its programs are built with, and the two that
# `inspect` loads.
llvm_config(llvm_version --version)
string(REGEX MATCH "^[0-9]+" llvm_version ${llvm_version})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "make, clang, libomp-dev, libc6-dev, zlib1g-dev, libjansson-dev, \
libjpeg-dev, libpng-dev, libzip-dev, libcsv-dev, libunistring-dev, libclang1-${llvm_version}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, gcc")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, dataset-fashion-mnist, libopenmpi-dev")
include(CPack)
