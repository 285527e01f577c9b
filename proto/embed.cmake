# Writes the C++ of gpserve::CommentedApi(), which gives the bytes of the file INPUT, to STEM.h and .cc.
file(READ ${INPUT} bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE ${STEM}.h
     "#pragma once\n#include <string_view>\nnamespace gpserve { std::string_view CommentedApi(); }\n")
file(WRITE ${STEM}.cc "#include \"gpserve/commented_api.h\"\nusing namespace std::literals;\n"
     "std::string_view gpserve::CommentedApi() { return \"${bytes}\"sv; }\n")
