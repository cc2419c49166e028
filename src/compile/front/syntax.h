/* The typed syntax tree. Every conversion is explicit, and arithmetic on constants is already done. */
#ifndef HL_FRONT_SYNTAX_H
#define HL_FRONT_SYNTAX_H

#include "compile/front/type.h"

typedef struct expr expr;
typedef struct stmt stmt;

/* One scalar, struct or string of an initialiser. Later pieces overwrite earlier ones. */
typedef struct piece {
    size_t offset;
    const type *type;
    const member *bit_field;
    expr *value; /* NULL for zeros */
} piece;

typedef struct initializer {
    HL_LIST(piece) pieces;
    size_t reach; /* the end of the furthest piece */
    bool overlaps;
} initializer;

typedef enum symbol_kind { SYMBOL_LOCAL, SYMBOL_STATIC, SYMBOL_FUNCTION, SYMBOL_TYPEDEF, SYMBOL_CONSTANT } symbol_kind;

typedef struct symbol {
    symbol_kind kind;
    const name *name; /* NULL for a compound literal or an array's length */
    const token *at;
    const type *type;
    const type *written_type; /* a parameter's, before it became a pointer */
    const initializer *initial;
    expr *constant;
    const char *refusal; /* why it cannot be used, or NULL */

    bool assigned, address_taken;
    const token *last_use, *last_write;
    int counting_loops; /* `for` loops around the parser that start by assigning it */
    int other_uses;     /* outside such loops */

    /* Functions. */
    struct entry *definition;
    const struct intrinsic *intrinsic;
    stmt *body;
    int returns;
    int number; /* its value as a pointer, once its address is taken */
    bool is_pure, reached, active;

    /* While lowering. No function is recursive, so each symbol is in one place at a time. */
    const struct location *home; /* a local's, or a private copy's */
    const struct frame *home_frame;
    const struct location *static_home;
    bool predeclared, unneeded;
} symbol;

typedef enum expr_kind {
    E_CONSTANT,
    E_LONG_DOUBLE, /* a literal, which is usable once it is converted */
    E_STRING,
    E_SYMBOL,
    E_LITERAL, /* a compound literal: `initial` is stored in `symbol` */
    E_DEREFERENCE,
    E_MEMBER,
    E_PART, /* __real__, or __imag__ if `op` is 1 */
    E_ADDRESS,
    E_CONVERT,
    E_UNARY, /* - or ~ */
    E_NOT,
    E_BINARY,
    E_AND,
    E_OR,
    E_CHOICE,
    E_COMMA,
    E_COMPLEX,
    E_ASSIGN, /* a = c; or, for an update, a = b, where `old` stands for a and `operand` for c */
    E_LET,    /* b, where `old` stands for a */
    E_GIVEN,
    E_CALL,
    E_BLOCK, /* the statements of `body`, then a, if any */
    E_SIZE   /* of `measured`, which is only known at run time */
} expr_kind;

struct expr {
    expr_kind kind;
    int op; /* a token's kind */
    const type *type;
    const token *at;
    expr *a, *b, *c;
    int height;
    bool has_effects, may_fault;
    bool yields_old; /* x++ */
    union {
        const ir_expr *constant;
        const long double *wide;
        const char *bytes;
        const member *member;
        stmt *body;
        const type *measured;
        struct {
            symbol *symbol;
            const initializer *initial;
        };
        struct {
            expr *old, *operand;
        };
        struct {
            expr **arguments;
            size_t argument_count;
        };
    };
    const struct value *given; /* while lowering: its value, which is already known */
};

typedef struct label {
    const token *at; /* NULL until it is defined */
    const token *first_jump, *last_jump;
    const symbol *function;
    int number;
    bool is_case;
    expr *low, *high; /* NULL for `default` */

    struct jump *forward, *backward; /* while lowering */
} label;

typedef enum stmt_kind {
    S_EXPRESSION,
    S_DECLARE,
    S_BLOCK,
    S_IF,
    S_LOOP,
    S_SWITCH,
    S_LABEL,
    S_GOTO,
    S_BREAK,
    S_CONTINUE,
    S_RETURN,
    S_DIRECTIVE
} stmt_kind;

struct stmt {
    stmt_kind kind;
    const token *at, *end;
    expr *value; /* also a condition */
    symbol *symbol;
    stmt_list items;        /* of a block; the first clause of a `for` */
    stmt *body, *otherwise; /* blocks */
    expr *step;
    bool tests_last;
    label *label;
    HL_LIST(label *) cases;
    struct directive *directive;

    /* The labels inside it are numbered from `first_label` up to `end_label`, and are jumped to from this span. */
    int first_label, end_label;
    const token *first_jump, *last_jump;
    bool entered; /* by a jump from outside */
};

/* ---- OpenMP ---- */

enum {
    OMP_TARGET = 1 << 0,
    OMP_TEAMS = 1 << 1,
    OMP_DISTRIBUTE = 1 << 2,
    OMP_PARALLEL = 1 << 3,
    OMP_FOR = 1 << 4,
    OMP_SIMD = 1 << 5,
    OMP_LOOP = 1 << 6,
    OMP_SINGLE = 1 << 7,
    OMP_MASTER = 1 << 8,
    OMP_CRITICAL = 1 << 9,
    OMP_BARRIER = 1 << 10,
    OMP_ATOMIC = 1 << 11,
    OMP_TASK = 1 << 12,
    OMP_TASKLOOP = 1 << 13,
    OMP_SERIAL = 1 << 14,     /* its region runs as a team of one */
    OMP_STANDALONE = 1 << 15, /* no statement belongs to it */
    OMP_LOOPS = OMP_DISTRIBUTE | OMP_FOR | OMP_SIMD | OMP_LOOP | OMP_TASKLOOP
};

enum { IN_PRIVATE = 1, IN_FIRST = 2, IN_LAST = 4, IN_LINEAR = 8, IN_REDUCTION = 16, IN_MAP = 32, IN_SHARED = 64 };

typedef struct section {
    expr *first, *length; /* longs; no length is the rest of the dimension */
} section;

/* A variable that a clause lists. */
typedef struct listed {
    symbol *symbol;
    unsigned clauses;
    ir_combiner combiner;
    expr *step;
    HL_LIST(section) sections;
    bool written; /* by name, in the construct */
} listed;

/* `update` happens to `target`, under `condition`; then `capture` runs, with `captured` standing for the target. */
typedef struct atomic_form {
    expr *target, *update, *condition, *capture, *captured;
    bool captures_old;
} atomic_form;

typedef struct directive {
    const token *at;
    unsigned parts;
    HL_LIST(listed) variables;
    expr *condition, *simd_condition, *threads, *thread_limit, *filter;
    int collapse;
    bool uneven, nowait, shares_by_default, binds_to_thread, reads, writes, captures;
    const char *serial;   /* why it cannot run in parallel */
    const char *not_simd; /* why its iterations are not independent */
    atomic_form atomic;
    struct directive *outer;
} directive;

#endif
