/* The typed IR: one function with every call inlined, scalars in variables, all else in byte-addressed objects.
 *
 * Expressions have no side effects and are strict: every operand is evaluated, those of IR_SELECT too. They are never
 * changed once built, so statements may share them. Control flow is structured. */
#ifndef HL_COMPILE_IR_H
#define HL_COMPILE_IR_H

#include "base/heap.h"
#include "base/value.h"

typedef enum ir_type { IR_I8, IR_I16, IR_I32, IR_I64, IR_U8, IR_U16, IR_U32, IR_U64, IR_F32, IR_F64, IR_PTR } ir_type;

typedef struct ir_place {
    const char *file;
    int line;
} ir_place;

typedef struct ir_var {
    int id; /* its index in ir_function.vars */
    ir_type type;
    const char *name; /* the user's, or NULL */
} ir_var;

typedef enum ir_storage {
    IR_SLOT,  /* the caller's: an argument, a writable global or the result */
    IR_TABLE, /* constant data */
    IR_LOCAL  /* brought to life by an IR_ALLOCATE */
} ir_storage;

typedef struct ir_object {
    int id; /* its index in ir_function.objects */
    ir_storage storage;
    const char *name;    /* the user's, or NULL */
    int slot;            /* IR_SLOT: the index of its parameter */
    const void *initial; /* IR_TABLE: its contents, which hold no addresses */
    size_t table_bytes;
} ir_object;

typedef enum ir_op {
    IR_CONSTANT, /* bits, as in hl_value; the only constant IR_PTR is null */
    IR_VAR,
    IR_ARGUMENT, /* the number in `slot`, as it was passed */
    IR_ADDRESS,  /* of `object` */
    IR_LOAD,     /* from operand 0, which is aligned for the type */
    IR_CONVERT,  /* between numbers, as a C cast does */
    IR_BITCAST,  /* between a float and an integer of its size */
    IR_NEG,
    IR_NOT, /* bitwise */
    /* Both operands have the expression's type, of 32 or 64 bits; a shift's count may be any integer. */
    IR_ADD,
    IR_SUB,
    IR_MUL,
    IR_DIV,
    IR_REM,
    IR_AND,
    IR_OR,
    IR_XOR,
    IR_SHL,
    IR_SHR,
    IR_MIN, /* a < b ? a : b */
    IR_MAX, /* a > b ? a : b */
    /* The operands have one type, which may be IR_PTR; the result is an IR_I32 of 0 or 1. */
    IR_EQ,
    IR_NE,
    IR_LT,
    IR_LE,
    IR_SELECT,   /* an IR_I32 condition, then the two values */
    IR_OFFSET,   /* a pointer plus an IR_I64 count of bytes */
    IR_DISTANCE, /* the IR_I64 bytes from pointer 1 up to pointer 0 */
    IR_CALL,     /* a pure function that every prelude has: <math.h> by its own name, others start with hl_ */
    /* IR_I32 answers to omp_get_thread_num(), omp_get_num_threads() and omp_get_max_threads(). */
    IR_THREAD,
    IR_TEAM,
    IR_MAX_TEAM,
    /* The front end makes none of the rest. */
    IR_BYTES,    /* the IR_I64 size that the call gives for `slot` */
    IR_PRIMITIVE /* text that the target's prelude defines, called if it has operands */
} ir_op;

typedef struct ir_expr {
    ir_op op;
    ir_type type;
    int count;
    const struct ir_expr *operands[3];
    union {
        uint64_t bits;
        ir_var *var;
        ir_object *object;
        int slot;
        const char *name;
    };
    ir_place place; /* for IR_LOAD, IR_DIV and IR_REM, where it is not the statement's */
} ir_expr;

typedef enum ir_combiner {
    IR_SUM, /* OpenMP's + and - */
    IR_PRODUCT,
    IR_LEAST,
    IR_GREATEST,
    IR_BIT_AND,
    IR_BIT_OR,
    IR_BIT_XOR,
    IR_ALL,
    IR_ANY
} ir_combiner;

/* The body updates `var` itself, so that ignoring the clause gives the serial meaning. For data in memory (an array
 * section, a global, a scalar whose address is taken) `count` is set, and `var` is a pointer, declared just before the
 * construct and never assigned, from which the body derives every address of that data. */
typedef struct ir_reduction {
    ir_combiner combiner;
    ir_var *var;
    ir_type type;
    const ir_expr *offset, *count; /* IR_I64, free of loads: bytes from `var` to the first element, and elements */
    struct ir_reduction *next;
    const ir_expr *most; /* set by the passes: the largest `count`, from the arguments, or NULL */
    bool in_each_lane;   /* set by the passes: the lanes of a GPU tile each keep a part */
} ir_reduction;

typedef enum ir_kind {
    /* Every variable has one IR_DECLARE, and all its uses are in what follows in that list. */
    IR_DECLARE,  /* var, and value or NULL */
    IR_ASSIGN,   /* var, value */
    IR_ALLOCATE, /* object, of `value` (IR_I64) bytes, undefined and 16-aligned, until the end of this list */
    IR_STORE,    /* address, value */
    IR_IF,       /* value (IR_I32, true if not 0), body, otherwise */
    IR_BLOCK,    /* body */
    IR_LOOP,     /* body, for ever */
    IR_FOR,      /* var, range, body; reductions */
    IR_EXIT,     /* continue after `target`: an IR_BLOCK, IR_LOOP or IR_FOR around this statement */
    IR_FAIL,     /* end the call with `text` as the error: a failed assert(), abort() */
    /* OpenMP. Private copies are ordinary declarations inside the construct, and `parallel for` is an IR_PARALLEL
     * around an IR_FOR. Running every construct's body once, in place, gives the serial meaning. */
    IR_PARALLEL, /* body, reductions; value: the `if` clause or NULL; address: `num_threads` (IR_I32) or NULL */
    IR_SINGLE,   /* body, for `single` and `master`; the barrier that ends a `single` is a statement of its own */
    IR_CRITICAL, /* body */
    IR_BARRIER,
    IR_ATOMIC, /* sets `var`, declared earlier, to what `address` holds, then stores `value` (load-free) or nothing */
    /* The front end makes none of the rest. */
    IR_SHARE, /* body, reductions: each tile of the team runs the body, and takes its part of the `shared` loop there */
    IR_EFFECT /* evaluates `value`, an IR_PRIMITIVE, exactly here; and assigns it to `var`, if any */
} ir_kind;

/* for (var = first; (type of limit)var < limit; var += step), or with <=, or downwards with > or >= and -=.
 * The variable, an integer, is declared earlier, and the body does not assign it. Nor does it assign a variable of
 * `limit` or `step`. `limit` may load from memory, unless the loop is shared or simd, and is then read at each test. */
typedef struct ir_range {
    const ir_expr *first; /* of the variable's type */
    const ir_expr *limit; /* of the type in which C compares */
    const ir_expr *step;  /* IR_I64, load-free; positive, if the loop runs and ends */
    bool down, inclusive;
} ir_range;

typedef struct ir_stmt ir_stmt;

typedef struct ir_list {
    ir_stmt *first, *last;
} ir_list;

struct ir_stmt {
    ir_kind kind;
    ir_place place;
    ir_stmt *next;
    ir_var *var;
    ir_object *object;
    const ir_expr *address, *value;
    ir_list body, otherwise;
    ir_stmt *target;
    ir_range range;
    ir_reduction *reductions;
    /* IR_FAIL: the error. IR_PARALLEL: why it must run as a team of one, or NULL. Loops: why a pragma was not followed.
     */
    const char *text;

    bool implicit; /* a loop that the user did not write: memcpy, an initialiser */
    bool shared;   /* IR_FOR: `omp for`, which ends with a barrier */
    bool simd;     /* IR_FOR: iterations are independent, apart from the reductions */
    bool uneven;   /* IR_FOR: a schedule other than plain `static` */
    int collapse;  /* IR_FOR: how many of the loops nested in it are shared with it */

    struct ir_notes *notes; /* what the passes have found; see notes.h */
};

typedef struct ir_function {
    hl_heap *heap;
    ir_list body;
    HL_LIST(ir_var *) vars;
    HL_LIST(ir_object *) objects;
} ir_function;

/* ---- Types and operations ---- */

int ir_size(ir_type type);
bool ir_is_integer(ir_type type);
bool ir_is_signed(ir_type type); /* false for floats */
bool ir_is_float(ir_type type);
bool ir_is_comparison(ir_op op);

/* ---- Building. Operations on constants are folded. ---- */

ir_var *ir_new_var(ir_function *f, ir_type type, const char *name);
ir_object *ir_new_object(ir_function *f, ir_storage storage, const char *name);

/* Wraps `value` to an integer type, converts it to a float type, or makes null from 0. */
const ir_expr *ir_int(ir_function *f, ir_type type, int64_t value);
const ir_expr *ir_real(ir_function *f, ir_type type, double value);
const ir_expr *ir_use(ir_function *f, ir_var *var);
const ir_expr *ir_address(ir_function *f, ir_object *object);
const ir_expr *ir_load(ir_function *f, ir_type type, const ir_expr *address, ir_place place);
const ir_expr *ir_convert(ir_function *f, ir_type type, const ir_expr *value);
const ir_expr *ir_binary(ir_function *f, ir_op op, const ir_expr *a, const ir_expr *b); /* IR_ADD to IR_DISTANCE */
const ir_expr *ir_select(ir_function *f, const ir_expr *condition, const ir_expr *yes, const ir_expr *no);
const ir_expr *ir_is_zero(ir_function *f, const ir_expr *value); /* C's ! */
const ir_expr *ir_build(ir_function *f, ir_expr shape);          /* any other; `count` follows from the operands */

/* The value of an integer constant. */
bool ir_as_int(const ir_expr *e, int64_t *value);

/* Appends a copy of `shape`, and returns the copy. */
ir_stmt *ir_append(ir_function *f, ir_list *list, ir_stmt shape);

/* Appends the declaration of a new variable that holds `value`, and returns its use. A constant is returned as it is.
 */
const ir_expr *ir_hold(ir_function *f, ir_list *list, const ir_expr *value, ir_place place);

#define IR_EACH(stmt, list) for (ir_stmt *stmt = (list).first; stmt; stmt = stmt->next)

/* ---- Evaluating on the host ---- */

/* Computes an integer expression of constants, IR_ARGUMENT, IR_BYTES and IR_MAX_TEAM, which is `team`. False if signed
 * arithmetic overflows or a divisor is zero. */
bool ir_evaluate(const ir_expr *e, const hl_value *values, int team, int64_t *result);

#endif
