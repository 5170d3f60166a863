# Writes the C file that defines `resources[]`.
#   cmake -DROOT=<source tree> -DLIST=<file of sorted paths> -DOUTPUT=<C file> -P resources.cmake
file(STRINGS ${LIST} paths)
set(source "#include \"support/resources.h\"\n\nconst Resource resources[] = {\n")
foreach(path ${paths})
  file(READ ${ROOT}/${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND source "    {\"${path}\", \"${bytes}\"},\n")
endforeach()
list(LENGTH paths count)
file(WRITE ${OUTPUT} "${source}};\nconst int resource_count = ${count};\n")
