/* The tokens of a preprocessed file. */
#ifndef HL_FRONT_TOKEN_H
#define HL_FRONT_TOKEN_H

#include "compile/unit.h"

typedef struct front front;

/* A punctuator of one character is its own kind. */
enum {
    T_END = 256,
    T_NUMBER,
    T_CHARACTER,
    T_STRING,
    T_PRAGMA, /* `#pragma omp`, which brackets its line with T_PRAGMA_END */
    T_PRAGMA_END,
    T_ARROW,
    T_INCREMENT,
    T_DECREMENT,
    T_SHL,
    T_SHR,
    T_LE,
    T_GE,
    T_EQ,
    T_NE,
    T_AND,
    T_OR,
    T_ELLIPSIS,
    T_UPDATE, /* such as +=; `detail` is the operator */
    T_NAME,   /* this and the keywords after it have a `name` */
    K_ALIGNOF,
    K_ASM,
    K_BREAK,
    K_CASE,
    K_CONTINUE,
    K_DEFAULT,
    K_DO,
    K_ELSE,
    K_EXTENSION,
    K_FOR,
    K_GENERIC,
    K_GOTO,
    K_IF,
    K_IMAG,
    K_REAL,
    K_RETURN,
    K_SIZEOF,
    K_STATIC_ASSERT,
    K_SWITCH,
    K_WHILE,
    K_TYPEDEF, /* this and the rest start a declaration */
    K_EXTERN,
    K_STATIC,
    K_THREAD_LOCAL,
    K_HINT, /* auto, register, inline, restrict, _Noreturn */
    K_CONST,
    K_VOLATILE,
    K_ATOMIC,
    K_ALIGNAS,
    K_ATTRIBUTE,
    K_VOID, /* this and the rest name a type */
    K_BOOL,
    K_CHAR,
    K_SHORT,
    K_INT,
    K_LONG,
    K_FLOAT,
    K_DOUBLE,
    K_SIGNED,
    K_UNSIGNED,
    K_COMPLEX,
    K_EXOTIC, /* __int128, _Float16 and the like */
    K_STRUCT,
    K_UNION,
    K_ENUM,
    K_TYPEOF,
    K_AUTO_TYPE
};

/* One for each distinct identifier, with what it stands for. */
typedef struct name {
    const char *text;
    size_t length;
    int kind; /* T_NAME or a keyword */
    struct name *same_hash;

    struct scoped *local, *local_tag;
    struct entry *global;
    struct entry *library;   /* its definition in the front end's own prelude */
    struct symbol *external; /* the library's or an unknown function of this name */
    const struct type *tag;
    struct declaration *tag_home;
    struct label *label;
    const struct entry *hidden_in; /* a function in which the scan for effects saw it declared */
    bool threadprivate;
} name;

typedef enum origin { FROM_MAIN_FILE, FROM_HEADER, FROM_SYSTEM, FROM_PRELUDE } origin;

typedef struct token {
    union {
        name *name;
        const char *text;
        const struct token *partner; /* of an opening bracket; T_END if it has none */
    };
    const char *file;
    int line;
    uint32_t length; /* of `text` */
    uint16_t kind;
    uint16_t detail; /* for }, the value of `#pragma pack` */
    origin origin;
} token;

/* The result ends with T_END. */
const token *fe_lex(front *c, const char *text, size_t length, origin from);
name *fe_name(front *c, const char *text, size_t length);

/* The token after `t`, or after its partner; T_END is never passed. */
const token *fe_skip(const token *t);
bool fe_is_word(const token *t, const char *word);

/* Whether `word` is in a list that has a space after every word. */
bool fe_listed(const char *list, const char *word);

/* Writes up to four bytes, and returns how many. */
size_t fe_encode_utf8(uint32_t code, char *out);
int fe_hex_digit(char digit); /* -1 if it is none */

#endif
