/* Where the source's variables live: in IR variables, local objects, constant tables or the caller's slots. */
#include "compile/fold.h"
#include "compile/front/lower.h"

#include <string.h>

enum { MAX_STORED_PIECES = 32 };

location fe_new_storage(front *c, const type *t, const name *called, bool addressable)
{
    if (addressable || fe_is_aggregate(t)) {
        ir_object *object = ir_new_object(c->f, IR_LOCAL, fe_keep_name(c, called));
        fe_emit(c, (ir_stmt){.kind = IR_ALLOCATE, .object = object, .value = fe_bytes_of(c, t)});
        return fe_in_memory(c, t, ir_address(c->f, object));
    }
    location l = {.type = t};
    for (int i = 0; i < (t->kind == TYPE_COMPLEX ? 2 : 1); i++)
        l.vars[i] = fe_declare(c, fe_ir_type(c, fe_part(t)), called, NULL);
    return l;
}

void fe_bind(front *c, symbol *s, location home)
{
    s->home = hl_heap_copy(c->heap, &home, sizeof home);
    s->home_frame = c->out->frame;
}

/* ---- Constant data ---- */

static bool is_plainly_constant(const initializer *init)
{
    for (size_t i = 0; i < init->pieces.count; i++) {
        const expr *e = init->pieces.at[i].value;
        if (e && e->kind != E_CONSTANT && e->kind != E_STRING)
            return false;
    }
    return true;
}

static value constant_value(front *c, const expr *e)
{
    if (e->kind == E_CONSTANT)
        return (value){e->type, e->constant};
    ir_list statements = {0};
    ir_list *outer = fe_divert(c, &statements);
    const value v = fe_evaluate(c, e);
    fe_divert(c, outer);
    const bool is_address = v.real->type == IR_PTR && !fe_is_aggregate(v.type) && fe_in_arguments(c, v.real);
    if (statements.first || !(is_address || v.real->op == IR_CONSTANT) ||
        (v.imaginary && v.imaginary->op != IR_CONSTANT))
        fe_decline(c, "cannot work out the initial value of a static object");
    return v;
}

static void write_piece(front *c, char *bytes, const piece *p)
{
    const size_t size = fe_size(c, p->type);
    if (!p->value || p->value->kind == E_STRING) {
        if (p->value)
            memcpy(bytes, p->value->bytes, size);
        else
            memset(bytes, 0, size);
        return;
    }
    const value v = constant_value(c, p->value);
    if (v.real->op != IR_CONSTANT)
        fe_decline(c, "a static object holds an address");
    if (p->bit_field) {
        for (int i = 0, at = p->bit_field->shift; i < p->bit_field->width; i++, at++)
            bytes[at / 8] = (char)((bytes[at / 8] & ~(1 << at % 8)) | (int)(v.real->bits >> i & 1) << at % 8);
        return;
    }
    memcpy(bytes, &v.real->bits, (size_t)ir_size(v.real->type));
    if (v.imaginary)
        memcpy(bytes + size / 2, &v.imaginary->bits, size / 2);
}

static bool is_all_zeros(const initializer *init)
{
    for (size_t i = 0; init && i < init->pieces.count; i++) {
        const expr *e = init->pieces.at[i].value;
        if (e && (e->kind != E_CONSTANT || e->constant->bits))
            return false;
    }
    return true;
}

static const void *image_of(front *c, const type *t, const initializer *init)
{
    const size_t size = fe_size(c, t);
    c->out->image_bytes += size;
    if (c->out->image_bytes > MAX_INITIAL_BYTES)
        fe_decline(c, "initialised data is larger than %d MiB", MAX_INITIAL_BYTES >> 20);
    char *bytes = HL_NEW(c->f->heap, char, size);
    for (size_t i = 0; init && i < init->pieces.count; i++) {
        fe_spend(c, 1 + fe_size(c, init->pieces.at[i].type) / 256);
        write_piece(c, bytes + init->pieces.at[i].offset, &init->pieces.at[i]);
    }
    return bytes;
}

static location table_of(front *c, const type *t, const name *called, const initializer *init)
{
    const void *image = image_of(c, t, init);
    ir_object *table = ir_new_object(c->f, IR_TABLE, fe_keep_name(c, called));
    table->initial = image;
    table->table_bytes = fe_size(c, t);
    return fe_in_memory(c, t, ir_address(c->f, table));
}

location fe_string_table(front *c, const expr *string)
{
    piece whole = {.type = string->type, .value = (expr *)string};
    return table_of(c, string->type, NULL, &(initializer){.pieces = {&whole, 1}});
}

/* ---- Locals ---- */

static bool covers(front *c, const type *t, const initializer *init)
{
    size_t bytes = 0;
    for (size_t i = 0; i < init->pieces.count; i++) {
        if (init->pieces.at[i].bit_field)
            return false;
        bytes += fe_size(c, init->pieces.at[i].type);
    }
    return !init->overlaps && bytes == fe_size(c, t);
}

void fe_initialize(front *c, location to, const initializer *init)
{
    if (init->pieces.count > MAX_STORED_PIECES && is_plainly_constant(init)) {
        fe_copy(c, to, table_of(c, to.type, NULL, init));
        return;
    }
    if (!covers(c, to.type, init))
        fe_zero(c, to);
    for (size_t i = 0; i < init->pieces.count; i++) {
        const piece *p = &init->pieces.at[i];
        location part = to;
        part.type = p->type;
        part.bit_field = p->bit_field;
        part.address = to.address ? fe_offset(c, to.address, p->offset) : NULL;
        if (!p->value)
            fe_zero(c, part);
        else if (p->value->kind == E_STRING)
            fe_copy(c, part, fe_string_table(c, p->value));
        else
            fe_store(c, part, fe_evaluate(c, p->value));
    }
}

static bool lives_in_memory(const symbol *s)
{
    return s->address_taken || fe_is_aggregate(s->type);
}

void fe_define(front *c, symbol *s, value initial)
{
    location home = {.type = s->type, .fixed = initial};
    if (lives_in_memory(s)) {
        home = fe_new_storage(c, s->type, s->name, true);
        fe_store(c, home, initial);
    } else {
        const ir_expr **parts[] = {&home.fixed.real, &home.fixed.imaginary};
        for (int i = 0; i < 2 && *parts[i]; i++)
            if (s->assigned)
                home.vars[i] = fe_declare(c, (*parts[i])->type, s->name, *parts[i]);
            else if (!fe_is_settled(c, *parts[i]))
                *parts[i] = ir_use(c->f, fe_declare_settled(c, s->name, *parts[i]));
    }
    fe_bind(c, s, home);
}

static void refuse_if_unusable(front *c, const symbol *s)
{
    if (s->refusal)
        fe_decline(c, "uses %s, which %s", s->name->text, s->refusal);
}

static bool is_local_table(const symbol *s)
{
    return s->static_home || (fe_is_aggregate(s->type) && s->type->qualifiers == IS_CONST && s->initial &&
                              is_plainly_constant(s->initial));
}

static void make_home(front *c, symbol *s)
{
    if (!is_local_table(s)) {
        fe_bind(c, s, fe_new_storage(c, s->type, s->name, s->address_taken));
        return;
    }
    if (!s->static_home) {
        const location table = table_of(c, s->type, s->name, s->initial);
        s->static_home = hl_heap_copy(c->heap, &table, sizeof table);
    }
    fe_bind(c, s, *s->static_home);
}

void fe_predeclare(front *c, symbol *s)
{
    if (s->predeclared)
        return;
    if (s->type->sized_at_run_time)
        fe_decline(c, "a jump passes the declaration of a variable-length array");
    make_home(c, s);
    s->predeclared = true;
}

void fe_lower_declaration(front *c, symbol *s)
{
    refuse_if_unusable(c, s);
    const bool predeclared = s->predeclared;
    s->predeclared = false;
    if (!predeclared && !lives_in_memory(s) && s->initial && s->initial->pieces.count == 1) {
        s->home = NULL;
        fe_define(c, s, fe_evaluate(c, s->initial->pieces.at[0].value));
        return;
    }
    if (!predeclared)
        make_home(c, s);
    if (s->initial && !is_local_table(s))
        fe_initialize(c, *s->home, s->initial);
}

/* ---- Globals and static locals ---- */

static location global_slot(front *c, const symbol *s)
{
    hl_unit_param param = {.about.name = s->name ? fe_keep_name(c, s->name) : "literal", .role = HL_ROLE_GLOBAL};
    if (c->out->signature_only || !fe_describe_object(c, s->type, &param))
        fe_decline(c, "uses the global %s, which holds pointers or types that cannot be passed", param.about.name);
    const size_t size = fe_size(c, s->type);
    const type *t = s->type;
    for (int i = 0; i < param.about.rank; i++, t = t->base)
        param.dims[i] = fe_long(c, t->length);
    if (fe_element(s->type) != t)
        param.dims[0] = fe_long(c, (int64_t)(size / param.about.element_size));
    if (!is_all_zeros(s->initial))
        param.initial = image_of(c, s->type, s->initial);
    param.in_memory |= s->assigned || s->address_taken;

    const int slot = (int)c->params.count;
    HL_PUSH(c->heap, c->params, param);
    if (!param.in_memory) {
        const ir_expr *number =
            ir_build(c->f, (ir_expr){.op = IR_ARGUMENT, .type = fe_ir_type(c, s->type), .slot = slot});
        return (location){.type = s->type, .fixed = {s->type, number}};
    }
    ir_object *object = ir_new_object(c->f, IR_SLOT, param.about.name);
    object->slot = slot;
    return fe_in_memory(c, s->type, ir_address(c->f, object));
}

static location static_home(front *c, const symbol *s)
{
    const bool by_name_only = !lives_in_memory(s) && s->initial && s->initial->pieces.count == 1;
    /* No caller can set a pointer, so one that the function leaves alone is as good as const. */
    if (by_name_only && ((s->type->qualifiers & IS_CONST) || (s->type->kind == TYPE_POINTER && !s->assigned))) {
        const value v = constant_value(c, s->initial->pieces.at[0].value);
        if (v.real->type != IR_PTR || v.real->op != IR_CONSTANT)
            return (location){.type = s->type, .fixed = v};
    }
    return s->type->qualifiers & IS_CONST ? table_of(c, s->type, s->name, s->initial) : global_slot(c, s);
}

location fe_locate_symbol(front *c, symbol *s)
{
    refuse_if_unusable(c, s);
    location home;
    if (s->home && s->home_frame == c->out->frame) {
        home = *s->home;
    } else if (s->kind != SYMBOL_STATIC) {
        fe_decline(c, "uses %s before it has a value", s->name ? s->name->text : "an array's length");
    } else if (s->static_home) {
        home = *s->static_home;
    } else {
        fe_descend(c);
        home = static_home(c, s);
        fe_ascend(c);
        s->static_home = hl_heap_copy(c->heap, &home, sizeof home);
    }
    home.place = fe_place(c->at);
    return home;
}
