/* What a caller must know about each parameter. */
#include "compile/front/lower.h"

enum { MAX_FIELDS = 4096, MAX_PARAMETERS = 1024 };

typedef HL_LIST(hl_field) field_list;

static hl_type public_type(front *c, const type *t)
{
    static const hl_type numbers[] = {HL_I8, HL_I16, HL_I32, HL_I64, HL_U8, HL_U16, HL_U32, HL_U64, HL_F32, HL_F64};
    if (t->kind == TYPE_VOID || t->kind == TYPE_BOOL)
        return t->kind == TYPE_VOID ? HL_U8 : HL_BOOL;
    if (t->kind == TYPE_COMPLEX)
        return t->base->kind == TYPE_FLOAT ? HL_C64 : HL_C128;
    if (t->kind == TYPE_RECORD)
        return fe_has_pointers(c, t) || fe_size(c, t) == 0 ? HL_NONE : HL_STRUCT;
    return t->kind < TYPE_LONG_DOUBLE ? numbers[fe_ir_type(c, t)] : HL_NONE;
}

/* What has no type of its own in the interface, such as a bit-field, is shown as the bytes that hold it. */
static void add_fields(front *c, field_list *fields, const type *t, const char *path, size_t offset)
{
    const type *element = fe_element(t);
    if (fields->count > MAX_FIELDS || t->length < 0 || fe_size(c, t) == 0)
        return;
    if (element->kind != TYPE_RECORD) {
        const hl_type known = public_type(c, element);
        const size_t count = fe_size(c, t) / (known == HL_NONE ? 1 : fe_size(c, element));
        HL_PUSH(c->f->heap, *fields,
                (hl_field){hl_heap_printf(c->f->heap, "%s", path), known == HL_NONE ? HL_U8 : known, offset, count});
        return;
    }
    for (int64_t i = 0; t->kind == TYPE_ARRAY && i < t->length && fields->count <= MAX_FIELDS; i++)
        add_fields(c, fields, t->base, hl_heap_printf(c->heap, "%s[%d]", path, (int)i),
                   offset + (size_t)i * fe_size(c, t->base));
    for (size_t i = 0; t->kind == TYPE_RECORD && i < t->record->members.count; i++) {
        const member *m = &t->record->members.at[i];
        const type *shown =
            m->is_bit_field ? fe_array_of(c, fe_basic(TYPE_UCHAR), (m->shift + m->width + 7) / 8, NULL) : m->type;
        fe_spend(c, 1);
        add_fields(c, fields, shown,
                   m->name ? hl_heap_printf(c->heap, "%s%s%.100s", path, *path ? "." : "", m->name->text) : path,
                   offset + m->offset);
    }
}

static void describe_fields(front *c, const type *t, hl_param *about)
{
    field_list fields = {0};
    add_fields(c, &fields, t, "", 0);
    if (fields.count > MAX_FIELDS) {
        fields.at[0] = (hl_field){"bytes", HL_U8, 0, about->element_size};
        fields.count = 1;
    }
    about->fields = fields.at;
    about->field_count = fields.count;
}

bool fe_describe_object(front *c, const type *t, hl_unit_param *param)
{
    hl_param *about = &param->about;
    const type *element = fe_element(t);
    about->type = public_type(c, element);
    if (about->type == HL_NONE)
        return false;
    for (; t->kind == TYPE_ARRAY; t = t->base)
        about->rank++;
    if (about->rank > HL_MAX_RANK)
        about->rank = 1;
    about->element_size = fe_size(c, element);
    param->is_const = element->qualifiers & IS_CONST;
    param->alignment = fe_alignment(c, element);
    param->in_memory |= about->rank > 0 || !fe_is_real(element);
    if (about->type == HL_STRUCT) {
        describe_fields(c, element, about);
        if (about->rank == 0 && element->record->spelling)
            param->spelling = hl_heap_printf(c->f->heap, "%s", element->record->spelling);
    }
    return true;
}

/* ---- Lengths ---- */

typedef struct length_query {
    front *c;
    symbol *length;
    const ir_expr *answer;
} length_query;

static void evaluate_length(void *context)
{
    length_query *query = context;
    front *c = query->c;
    const expr *e = query->length->initial->pieces.at[0].value;
    if (!e->has_effects)
        query->answer = fe_in_arguments(c, fe_evaluate(c, e).real);
    if (query->answer)
        fe_bind(c, query->length, (location){.type = e->type, .fixed = {e->type, query->answer}});
}

/* Binds each number and each variable length in the signature to its value in terms of the arguments, if it has one. */
static void bind_lengths(front *c, const prototype *p)
{
    for (size_t i = 0; i < p->params.count; i++) {
        const type *t = p->params.at[i]->type;
        if (!fe_is_real(t) || t->kind == TYPE_LONG_DOUBLE)
            continue;
        const ir_expr *number = ir_build(c->f, (ir_expr){.op = IR_ARGUMENT, .type = fe_ir_type(c, t), .slot = (int)i});
        fe_bind(c, p->params.at[i], (location){.type = fe_unqualified(c, t), .fixed = {t, number}});
    }
    for (size_t i = 0; i < p->lengths.count; i++) {
        ir_list unused = {0};
        const int recursion = c->recursion;
        fe_divert(c, &unused);
        length_query query = {c, p->lengths.at[i]->symbol};
        const hl_status status = hl_heap_run(c->heap, evaluate_length, &query);
        fe_divert(c, NULL);
        if (status != HL_OK && status != HL_ERROR_ROUTE)
            hl_heap_unwind(c->heap, status);
        c->recursion = recursion;
    }
}

static void describe_dimensions(front *c, const type *t, hl_unit_param *param)
{
    bool inner_known = true;
    int rank = 0;
    for (; t->kind == TYPE_ARRAY; t = t->base, rank++) {
        const location *variable = t->length_symbol ? t->length_symbol->home : NULL;
        const ir_expr *length = variable ? variable->fixed.real : t->length >= 0 ? fe_long(c, t->length) : NULL;
        inner_known &= length || rank == 0;
        if (rank < HL_MAX_RANK)
            param->dims[rank] = length;
    }
    if (inner_known && rank <= HL_MAX_RANK)
        return;
    param->about.rank = 1;
    for (int i = 0; i < HL_MAX_RANK; i++)
        param->dims[i] = NULL;
}

/* ---- The signature ---- */

static _Noreturn void refuse(front *c, const symbol *function, const char *what, const type *t)
{
    t = fe_element(t);
    const char *why = t->kind == TYPE_EXOTIC        ? hl_heap_printf(c->heap, "uses %s", t->exotic_name)
                      : t->kind == TYPE_LONG_DOUBLE ? "uses long double"
                      : t->kind == TYPE_FUNCTION    ? "is a function pointer"
                      : t->kind == TYPE_POINTER     ? "is or holds a pointer that no caller could supply"
                      : fe_has_pointers(c, t)       ? "is a struct that holds pointers"
                                                    : "has a type that cannot be passed";
    fe_decline(c, "%s cannot be called: %s %s. Numbers, structs without pointers, and arrays of these can be passed",
               function->name->text, what, why);
}

static void describe_argument(front *c, const symbol *function, const symbol *s)
{
    hl_unit_param param = {.about.name = fe_keep_name(c, s->name), .role = HL_ROLE_ARGUMENT};
    if (!s->name)
        param.about.name = hl_heap_printf(c->f->heap, "argument%zu", c->params.count + 1);
    const char *what = hl_heap_printf(c->heap, "its parameter %s", param.about.name);
    const type *t = s->written_type;
    c->at = s->at;
    if (t->kind == TYPE_POINTER)
        t = hl_heap_copy(c->heap, &(type){.kind = TYPE_ARRAY, .base = t->base, .length = -1}, sizeof(type));
    const record *r = fe_element(t)->record;
    if (r && !r->complete && !r->home)
        fe_decline(c, "%s cannot be called: %s is a struct that this file does not define", function->name->text, what);
    if (t->kind == TYPE_VOID || !fe_describe_object(c, t, &param) || (t->kind == TYPE_RECORD && !param.spelling))
        refuse(c, function, what, t);
    describe_dimensions(c, t, &param);
    HL_PUSH(c->heap, c->params, param);
}

void fe_describe_signature(front *c, symbol *function)
{
    const prototype *p = function->type->prototype;
    const type *result = function->type->base;
    if (p->params.count > MAX_PARAMETERS)
        fe_decline(c, "%s has more than %d parameters, which is the limit", function->name->text, MAX_PARAMETERS);
    c->unit->argument_count = (int)p->params.count;
    c->out->signature_only = true;
    bind_lengths(c, p);
    c->out->signature_only = false;
    for (size_t i = 0; i < p->params.count; i++)
        describe_argument(c, function, p->params.at[i]);
    if (result->kind == TYPE_VOID)
        return;
    hl_unit_param param = {.about.name = "return", .role = HL_ROLE_RESULT, .in_memory = true};
    c->at = function->at;
    if (!fe_describe_object(c, result, &param) || (result->kind == TYPE_RECORD && !param.spelling))
        refuse(c, function, "its result", result);
    c->unit->result = (int)c->params.count;
    HL_PUSH(c->heap, c->params, param);
}
