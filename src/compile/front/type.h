/* C's types, laid out as gcc does for x86-64. An enum is its underlying integer type. */
#ifndef HL_FRONT_TYPE_H
#define HL_FRONT_TYPE_H

#include "compile/front/token.h"

typedef enum type_kind {
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_CHAR,
    TYPE_SCHAR, /* from here to TYPE_ULLONG, each signed type is followed by its unsigned one */
    TYPE_UCHAR,
    TYPE_SHORT,
    TYPE_USHORT,
    TYPE_INT,
    TYPE_UINT,
    TYPE_LONG,
    TYPE_ULONG,
    TYPE_LLONG,
    TYPE_ULLONG,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_LONG_DOUBLE,
    TYPE_COMPLEX,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_FUNCTION,
    TYPE_RECORD,
    TYPE_EXOTIC /* one that can be named but not used */
} type_kind;

enum { IS_CONST = 1, IS_VOLATILE = 2, IS_ATOMIC = 4, IS_UNALIGNED = 8 };

typedef HL_LIST(struct stmt *) stmt_list;

typedef struct type {
    type_kind kind;
    unsigned qualifiers; /* an array's are those of its elements */
    int depth;
    size_t alignment;        /* 0 unless an attribute sets it */
    const struct type *base; /* what it points to, holds or returns */
    int64_t length;          /* of an array; -1 if it is unknown or in `length_symbol` */
    struct symbol *length_symbol;
    bool sized_at_run_time;
    struct record *record;
    const token *enumeration; /* the body of the enum that it is, if any */
    struct prototype *prototype;
    const char *exotic_name;
} type;

typedef struct member {
    const name *name; /* NULL for an anonymous struct or union */
    const type *type;
    size_t offset;
    bool is_bit_field, packed;
    int shift, width; /* of a bit-field, from the first bit of the byte at `offset` */
    size_t alignment; /* asked for by an attribute */
} member;

typedef HL_LIST(member) member_list;

typedef struct record {
    bool is_union, complete, has_pointers;
    member_list members;
    size_t size, alignment;
    int depth;
    const char *spelling;
    struct declaration *home; /* where its body is, if that has not been read yet */
} record;

typedef struct prototype {
    HL_LIST(struct symbol *) params;
    stmt_list lengths; /* declarations of the parameters' variable lengths */
    bool variadic, old_style;
} prototype;

const type *fe_basic(type_kind kind);
const type *fe_complex_of(front *c, const type *part);
const type *fe_pointer_to(front *c, const type *base);
const type *fe_array_of(front *c, const type *base, int64_t length, struct symbol *length_symbol);
const type *fe_function_of(front *c, const type *result, prototype *params);
const type *fe_new_enum(front *c, type_kind underlying, const token *body);
const type *fe_exotic(front *c, const char *what);
const type *fe_new_record(front *c, bool is_union);
const type *fe_qualified(front *c, const type *t, unsigned qualifiers);
const type *fe_unqualified(front *c, const type *t);
const type *fe_aligned(front *c, const type *t, size_t alignment);
const type *fe_unsigned_of_size(size_t bytes);

bool fe_is_integer(const type *t);
bool fe_is_real(const type *t);       /* an integer or a float */
bool fe_is_arithmetic(const type *t); /* real or complex */
bool fe_is_scalar(const type *t);
bool fe_is_aggregate(const type *t);
bool fe_is_function_pointer(const type *t);
const type *fe_element(const type *t); /* of an array of any rank; otherwise `t` */
const type *fe_part(const type *t);    /* of a complex type; otherwise `t` */

/* These read a record's body if need be, and decline if it has none. */
const record *fe_record(front *c, const type *t);
size_t fe_size(front *c, const type *t);
size_t fe_alignment(front *c, const type *t);
bool fe_has_pointers(front *c, const type *t);

/* Of a real or a pointer. A function pointer is an IR_U64: the function's number. */
ir_type fe_ir_type(front *c, const type *t);

bool fe_compatible(front *c, const type *a, const type *b); /* apart from their own qualifiers */
const type *fe_promoted(const type *t);
const type *fe_common_type(front *c, const type *a, const type *b);

/* `pack` is the value of `#pragma pack`, or 0. */
void fe_lay_out(front *c, record *r, member_list members, size_t alignment, size_t pack);

/* The member that is called `wanted`, or the anonymous one that holds it; or NULL. */
const member *fe_find_member(front *c, const type *t, const name *wanted);

#endif
