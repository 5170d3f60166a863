# Each template compiles as it stands, so the compilers and the linter check it like any other file.
file(GLOB cpu_templates CONFIGURE_DEPENDS cpu/*.c)
add_library(gradcc_templates OBJECT ${cpu_templates})
target_include_directories(gradcc_templates PRIVATE common)
