/* The one printer. Its text means the same as C and as C++: every conversion is a cast, every name is ours, variables
 * are declared first so that no jump passes one, and all memory is bytes. For OpenCL it also names address spaces. */
#include "compile/fold.h"
#include "compile/lower.h"
#include "compile/pointers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

extern const char hl_compile_common_text[], hl_compile_cpu_text[], hl_compile_gpu_text[], hl_compile_exchange_text[],
    hl_compile_opencl_text[];

typedef struct {
    const ir_lowering *l;
    hl_text text;
    int depth, labels;
    ir_pointers pointers; /* OpenCL only */
    bool misaligned;      /* the access of the statement in hand */
} printer;

#define PRINT(p, ...) hl_text_add((p)->l->f->heap, &(p)->text, __VA_ARGS__)

const char *ir_type_name(ir_type type)
{
    static const char *const names[] = {"hl_i8",  "hl_i16", "hl_i32", "hl_i64", "hl_u8", "hl_u16",
                                        "hl_u32", "hl_u64", "hl_f32", "hl_f64", "hl_ptr"};
    return names[type];
}

static void print_expr(printer *p, const ir_expr *e);

static bool is_private(const printer *p, const ir_expr *e)
{
    ir_set targets = {0};
    return p->l->target->opencl && ir_add_targets(&p->pointers, e, &targets) && ir_set_meets(&targets, &p->l->on_stack);
}

static const char *type_of(const printer *p, const ir_expr *e)
{
    return is_private(p, e) ? "hl_private_ptr" : ir_type_name(e->type);
}

static void print_load(printer *p, const ir_expr *e)
{
    if (p->l->target->opencl)
        PRINT(p, "HL_AT(%s, %s%s, ", is_private(p, e->operands[0]) ? "__private" : "__global", ir_type_name(e->type),
              p->misaligned ? "_packed" : "_aligned");
    else
        PRINT(p, "*(%s *)", ir_type_name(e->type));
    print_expr(p, e->operands[0]);
    PRINT(p, "%s", p->l->target->opencl ? ")" : "");
}

static void print_constant(printer *p, const ir_expr *e)
{
    const char *type = ir_type_name(e->type), *wide = p->l->target->opencl ? "UL" : "ULL";
    if (ir_is_float(e->type) && isfinite(ir_real_value(e->type, e->bits))) {
        /* Not by %a, whose point follows the locale. */
        int exponent;
        const double value = ir_real_value(e->type, e->bits), fraction = frexp(fabs(value), &exponent);
        PRINT(p, "(%s0x%" PRIx64 "p%d%s)", signbit(value) ? "-" : "", (uint64_t)ldexp(fraction, 53), exponent - 53,
              e->type == IR_F32 ? "f" : "");
    } else if (ir_is_float(e->type)) {
        PRINT(p, "%s_from_bits(0x%" PRIx64 "%s)", type, e->bits, wide);
    } else if (e->type == IR_I32 && e->bits <= INT32_MAX) {
        PRINT(p, "%" PRIu64, e->bits);
    } else if (e->bits <= INT32_MAX) {
        PRINT(p, "(%s)%" PRIu64, type, e->bits);
    } else {
        PRINT(p, "(%s)0x%" PRIx64 "%s", type, e->bits, wide);
    }
}

static void print_call(printer *p, const char *prefix, const char *name, const ir_expr *e)
{
    PRINT(p, "%s%s", prefix, name);
    for (int i = 0; i < e->count; i++) {
        PRINT(p, "%s", i ? ", " : "(");
        if (e->operands[i]->op != IR_PRIMITIVE || e->op != IR_PRIMITIVE) /* which may have a type of its own */
            PRINT(p, "(%s)", ir_type_name(e->operands[i]->type));
        print_expr(p, e->operands[i]);
    }
    PRINT(p, "%s", e->count ? ")" : "");
}

static void print_conversion(printer *p, const ir_expr *e)
{
    PRINT(p, "(%s)", ir_type_name(e->type));
    /* A float that does not fit goes through a wider integer on x86-64, and programs lean on that. */
    if (ir_is_float(e->operands[0]->type) && ir_is_integer(e->type) && (ir_size(e->type) < 4 || e->type == IR_U32))
        PRINT(p, "(%s)", ir_type_name(e->type == IR_U32 ? IR_I64 : IR_I32));
    print_expr(p, e->operands[0]);
}

static void print_operator(printer *p, const ir_expr *e)
{
    static const char *const signs[] = {
        [IR_NEG] = "-",  [IR_NOT] = "~",    [IR_ADD] = "+",    [IR_SUB] = "-",     [IR_MUL] = "*",
        [IR_DIV] = "/",  [IR_REM] = "%",    [IR_AND] = "&",    [IR_OR] = "|",      [IR_XOR] = "^",
        [IR_SHL] = "<<", [IR_SHR] = ">>",   [IR_EQ] = "==",    [IR_NE] = "!=",     [IR_LT] = "<",
        [IR_LE] = "<=",  [IR_SELECT] = "?", [IR_OFFSET] = "+", [IR_DISTANCE] = "-"};
    const ir_expr *last = e->operands[e->count - 1];
    if (e->op == IR_SHL || e->op == IR_SHR) /* as x86-64 does, where a GPU would shift everything out */
        last = ir_with(p->l->f, IR_AND, ir_convert(p->l->f, IR_I32, last), 8 * ir_size(e->type) - 1);
    PRINT(p, "(");
    for (int i = 0; i < e->count - 1; i++) {
        PRINT(p, "%s", i ? " ? " : "");
        print_expr(p, e->operands[i]);
    }
    PRINT(p, e->count == 1 ? "%s" : " %s ", e->op == IR_SELECT ? ":" : signs[e->op]);
    print_expr(p, last);
    PRINT(p, ")");
}

static void print_expr(printer *p, const ir_expr *e)
{
    const char *type = ir_type_name(e->type);
    switch (e->op) {
    case IR_CONSTANT:
        print_constant(p, e);
        break;
    case IR_VAR:
        PRINT(p, "v%d", e->var->id);
        break;
    case IR_ARGUMENT:
        p->l->code->uses[e->slot].value = true;
        PRINT(p, ir_is_float(e->type) ? "%s_from_bits(HL_BITS(%d))" : "(%s)HL_BITS(%d)", type, e->slot);
        break;
    case IR_BYTES:
        p->l->code->uses[e->slot].bytes = true;
        PRINT(p, "(hl_i64)HL_BYTES(%d)", e->slot);
        break;
    case IR_ADDRESS:
        PRINT(p, "(%s)o%d", type_of(p, e), e->object->id);
        break;
    case IR_MAX_TEAM:
        PRINT(p, "(hl_i32)HL_TILES");
        break;
    case IR_LOAD:
        print_load(p, e);
        break;
    case IR_CONVERT:
        print_conversion(p, e);
        break;
    case IR_BITCAST:
        PRINT(p, "(%s)", type);
        print_call(p, ir_is_float(e->type) ? type : ir_type_name(e->operands[0]->type),
                   ir_is_float(e->type) ? "_from_bits" : "_bits", e);
        break;
    case IR_MIN:
    case IR_MAX:
        print_call(p, type, e->op == IR_MIN ? "_min" : "_max", e);
        break;
    case IR_CALL:
    case IR_PRIMITIVE:
        print_call(p, "", e->name, e);
        break;
    default:
        print_operator(p, e);
    }
}

/* ---- Statements ---- */

static void print_list(printer *p, ir_list list);

static void indent(printer *p)
{
    PRINT(p, "%*s", p->depth < 40 ? 2 * p->depth : 80, "");
}

static void print_block(printer *p, ir_list list)
{
    PRINT(p, "{\n");
    p->depth++;
    print_list(p, list);
    p->depth--;
    indent(p);
    PRINT(p, "}");
}

static void print_for(printer *p, const ir_stmt *loop)
{
    ir_function *f = p->l->f;
    const ir_range *range = &loop->range;
    const ir_notes *notes = loop->notes;
    /* The promise does not cover an array of each iteration's own, which is the same memory each time. */
    if (notes && notes->independent && !p->l->gpu && !notes->has_own_objects)
        PRINT(p, "HL_INDEPENDENT ");
    else if (notes && notes->unroll)
        PRINT(p, "HL_UNROLL(%d) ", notes->unroll);
    PRINT(p, "for (v%d = ", loop->var->id);
    print_expr(p, range->first);
    PRINT(p, "; ");
    print_expr(p, ir_convert(f, range->limit->type, ir_use(f, loop->var)));
    PRINT(p, " %s%s ", range->down ? ">" : "<", range->inclusive ? "=" : "");
    print_expr(p, range->limit);
    PRINT(p, "; v%d %s ", loop->var->id, range->down ? "-=" : "+=");
    print_expr(p, ir_convert(f, loop->var->type, range->step));
    PRINT(p, ") ");
}

static bool reports_fault(const ir_stmt *stmt)
{
    return stmt && stmt->kind == IR_EFFECT && strncmp(stmt->value->name, "hl_fault(", 9) == 0;
}

static void print_simple(printer *p, const ir_stmt *stmt)
{
    if (stmt->kind == IR_EXIT) {
        ir_notes *target = ir_notes_of(p->l->f, stmt->target);
        target->mark = target->mark ? target->mark : ++p->labels;
        PRINT(p, "goto after%d;", target->mark);
        return;
    }
    if (stmt->kind == IR_ALLOCATE) {
        PRINT(p, "HL_ALIGN_16 char o%d[%" PRIu64 "];", stmt->object->id, stmt->value->bits ? stmt->value->bits : 1);
        return;
    }
    p->misaligned = stmt->notes && stmt->notes->misaligned;
    if (stmt->kind == IR_STORE)
        print_expr(p, ir_load(p->l->f, stmt->value->type, stmt->address, stmt->place));
    else if (stmt->var)
        PRINT(p, "v%d", stmt->var->id);
    PRINT(p, "%s", stmt->kind == IR_STORE || stmt->var ? " = " : "");
    print_expr(p, stmt->value);
    PRINT(p, ";");
}

static void print_list(printer *p, ir_list list)
{
    IR_EACH (stmt, list) {
        if (stmt->kind == IR_DECLARE && !stmt->value)
            continue;
        indent(p);
        if (stmt->notes)
            stmt->notes->mark = 0;
        if (stmt->kind == IR_IF) {
            PRINT(p, "if (%s(", reports_fault(stmt->body.first) ? "HL_UNLIKELY" : "");
            print_expr(p, stmt->value);
            PRINT(p, ")) ");
        } else if (stmt->kind == IR_FOR) {
            print_for(p, stmt);
        } else if (stmt->kind == IR_LOOP) {
            PRINT(p, "for (;;) ");
        }
        if (stmt->kind == IR_IF || stmt->kind == IR_BLOCK || ir_is_loop(stmt))
            print_block(p, stmt->body);
        else
            print_simple(p, stmt);
        if (stmt->otherwise.first) {
            PRINT(p, " else ");
            print_block(p, stmt->otherwise);
        }
        if (stmt->notes && stmt->notes->mark)
            PRINT(p, " after%d:;", stmt->notes->mark);
        PRINT(p, "\n");
    }
}

/* ---- The whole ---- */

static void print_table(printer *p, const ir_object *table)
{
    PRINT(p, "HL_TABLE HL_ALIGN_16 hl_u64 o%d[] = {", table->id);
    for (size_t at = 0; at == 0 || at < table->table_bytes; at += 8) {
        uint64_t word = 0;
        if (table->initial)
            memcpy(&word, (const char *)table->initial + at, table->table_bytes - at < 8 ? table->table_bytes - at : 8);
        PRINT(p, "%s0x%" PRIx64 ",", at % 64 ? "" : "\n", word);
    }
    PRINT(p, "};\n");
}

static void print_homes(printer *p)
{
    const ir_lowering *l = p->l;
    ir_function *f = l->f;
    const ir_expr *next = ir_primitive(f, IR_PTR, "next", NULL, NULL);
    for (size_t i = 0, in_arena = 0; i < l->homes.count; i++) {
        const ir_home *home = &l->homes.at[i];
        if (!home->address && !in_arena++)
            PRINT(p, "  hl_ptr next = HL_ARENA;\n");
        PRINT(p, "  hl_ptr o%d = ", home->object->id);
        print_expr(p, home->address ? home->address
                                    : ir_binary(f, IR_OFFSET, next, ir_binary(f, IR_MUL, home->index, home->stride)));
        if (!home->address) {
            PRINT(p, "; next += ");
            print_expr(p, ir_binary(f, IR_MUL, home->copies, home->stride));
        }
        PRINT(p, ";\n");
    }
}

/* Objects never overlap, and the only way to tell a C compiler so is by a function's parameters. */
const char *ir_print(const ir_lowering *l)
{
    ir_function *f = l->f;
    printer p = {l};
    const bool opencl = l->target->opencl;
    if (opencl) {
        p.pointers = ir_find_pointers(f);
        PRINT(&p, "%s\n", hl_compile_opencl_text);
    } else {
        PRINT(&p, "%s\n%s\n", hl_compile_common_text, l->gpu ? hl_compile_gpu_text : hl_compile_cpu_text);
    }
    if (l->round)
        PRINT(&p, "#define HL_MIRROR_BYTES %" PRId64 "\n%s\n", l->mirror_bytes, hl_compile_exchange_text);
    ir_effects effects = ir_effects_of(f, f->body);
    ir_set passed = {0};
    for (size_t i = 0; i < l->homes.count; i++)
        ir_set_add(f->heap, &passed, l->homes.at[i].object->id);
    IR_MEMBERS (id, effects.addressed) {
        if (f->objects.at[id]->storage == IR_TABLE && !opencl)
            print_table(&p, f->objects.at[id]);
        if (f->objects.at[id]->storage == IR_SLOT)
            ir_set_add(f->heap, &passed, id);
    }

    PRINT(&p, "HL_PHASES void hl_phases(hl_member *hl_self");
    IR_MEMBERS (id, passed)
        PRINT(&p, opencl ? ", hl_ptr o%d" : ", char *HL_DISTINCT o%d", id);
    PRINT(&p, ")\n{\n");
    ir_set_merge(f->heap, &effects.declared, &effects.assigned);
    ir_set_merge(f->heap, &effects.declared, &effects.used);
    IR_MEMBERS (id, effects.declared)
        PRINT(&p, "  %s v%d;\n", type_of(&p, ir_use(f, f->vars.at[id])), id);
    p.depth = 1;
    print_list(&p, f->body);

    PRINT(&p, "}\n\nHL_FUNCTION void hl_body(hl_member *hl_self)\n{\n");
    print_homes(&p);
    PRINT(&p, "  hl_phases(hl_self");
    IR_MEMBERS (id, passed) {
        const ir_object *object = f->objects.at[id];
        const bool callers = object->storage == IR_SLOT && !ir_set_has(&l->mirrored, id);
        if (callers)
            l->code->uses[object->slot].value = true;
        PRINT(&p, callers ? ", HL_DATA(%d)" : ", o%d", callers ? object->slot : id);
    }
    PRINT(&p, ");\n}\n");
    return p.text.at;
}
