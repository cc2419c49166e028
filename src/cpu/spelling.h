/* Parameters' types, for C that is compiled with the user's source and so cannot include any header. */
#ifndef HL_CPU_SPELLING_H
#define HL_CPU_SPELLING_H

#include "compile/unit.h"

/* The type in which the parameter is passed. */
static inline const char *hl_spell_type(const hl_unit_param *param)
{
    static const char *const names[] = {[HL_NONE] = "void",
                                        [HL_BOOL] = "_Bool",
                                        [HL_I8] = "signed char",
                                        [HL_I16] = "short",
                                        [HL_I32] = "int",
                                        [HL_I64] = "long long",
                                        [HL_U8] = "unsigned char",
                                        [HL_U16] = "unsigned short",
                                        [HL_U32] = "unsigned",
                                        [HL_U64] = "unsigned long long",
                                        [HL_F32] = "float",
                                        [HL_F64] = "double",
                                        [HL_C64] = "_Complex float",
                                        [HL_C128] = "_Complex double"};
    return param->about.rank > 0            ? "void *"
           : param->about.type == HL_STRUCT ? param->spelling
                                            : names[param->about.type];
}

/* The first word of an hl_value, and the member of it that holds a parameter. */
#define HL_WORD_TEXT "typedef union { unsigned long long bits; void *data; float f32; double f64; } hl_word;\n"

static inline const char *hl_spell_member(const hl_unit_param *param)
{
    return param->in_memory              ? "data"
           : param->about.type == HL_F32 ? "f32"
           : param->about.type == HL_F64 ? "f64"
                                         : "bits";
}

#endif
