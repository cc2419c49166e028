# Writes the text of INPUT to OUTPUT as the C string NAME.
file(READ "${INPUT}" hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE "${OUTPUT}" "const char ${NAME}[] = {${bytes}0};\n")
