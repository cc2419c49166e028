/* C's rules for the types of expressions. */
#include "compile/front/lower.h"
#include "compile/front/parse.h"

static void adopt(expr *parent, const expr *child)
{
    if (!child)
        return;
    if (child->height >= parent->height)
        parent->height = child->height + 1;
    parent->has_effects |= child->has_effects;
    parent->may_fault |= child->may_fault;
}

expr *fe_node(front *c, expr shape)
{
    adopt(&shape, shape.a);
    adopt(&shape, shape.b);
    adopt(&shape, shape.c);
    for (size_t i = 0; shape.kind == E_CALL && i < shape.argument_count; i++)
        adopt(&shape, shape.arguments[i]);
    if (shape.height > MAX_RECURSION)
        fe_decline(c, "an expression is nested more than %d deep", MAX_RECURSION);
    fe_spend(c, 2);
    if (!shape.at)
        shape.at = c->at;
    return hl_heap_copy(c->heap, &shape, sizeof shape);
}

expr *fe_constant(front *c, const type *t, const ir_expr *number)
{
    return fe_node(c, (expr){.kind = E_CONSTANT, .type = t, .constant = number});
}

expr *fe_integer(front *c, type_kind kind, int64_t number)
{
    return fe_constant(c, fe_basic(kind), ir_int(c->f, fe_ir_type(c, fe_basic(kind)), number));
}

bool fe_integer_value(const expr *e, int64_t *number)
{
    return e->kind == E_CONSTANT && fe_is_integer(e->type) && ir_as_int(e->constant, number);
}

static bool is_null(const expr *e)
{
    return e->kind == E_CONSTANT && e->constant->bits == 0 && !ir_is_float(e->constant->type);
}

/* The constant `folded`, if it is one, or else a node of this shape. */
static expr *fold(front *c, const ir_expr *folded, expr shape)
{
    return folded && folded->op == IR_CONSTANT ? fe_constant(c, shape.type, folded) : fe_node(c, shape);
}

static value constant_value(const expr *e)
{
    return (value){e->type, e->constant};
}

expr *fe_unconverted(const expr *e)
{
    while (e->kind == E_CONVERT)
        e = e->a;
    return (expr *)e;
}

/* ---- Objects ---- */

expr *fe_use(front *c, symbol *s)
{
    if (s->kind == SYMBOL_CONSTANT)
        return fe_constant(c, s->constant->type, s->constant->constant);
    if (s->kind == SYMBOL_FUNCTION && !s->reached) {
        s->reached = true;
        HL_PUSH(c->heap, c->reached, s);
    }
    s->last_use = c->at;
    s->other_uses += s->counting_loops == 0;
    fe_note_use_in_tasks(c, s);
    return fe_node(c, (expr){.kind = E_SYMBOL, .type = s->type, .symbol = s, .may_fault = s->kind == SYMBOL_STATIC});
}

/* The variable that an lvalue is, or is a part of; or NULL. */
static symbol *root_of(const expr *e)
{
    while (e->kind == E_MEMBER || e->kind == E_PART)
        e = e->a;
    return e->kind == E_SYMBOL ? e->symbol : NULL;
}

static bool is_bit_field(const expr *e)
{
    return e->kind == E_MEMBER && e->member->is_bit_field;
}

static expr *address_as(front *c, expr *e, const type *pointee)
{
    symbol *root = root_of(e);
    if (root && root->kind == SYMBOL_FUNCTION && !root->address_taken) {
        HL_PUSH(c->heap, c->pointed_to, root);
        root->number = (int)c->pointed_to.count;
    }
    if (root)
        root->address_taken = true;
    return fe_node(c, (expr){.kind = E_ADDRESS, .type = fe_pointer_to(c, pointee), .a = e, .at = e->at});
}

expr *fe_address_of(front *c, expr *e)
{
    if (e->kind < E_STRING || e->kind > E_PART || is_bit_field(e))
        fe_decline(c, "takes the address of something that has none");
    return address_as(c, e, e->type);
}

expr *fe_decayed(front *c, expr *e)
{
    if (e->type->kind == TYPE_ARRAY)
        return address_as(c, e, e->type->base);
    return e->type->kind == TYPE_FUNCTION ? address_as(c, e, e->type) : e;
}

/* `*(uint32_t *)(bytes + k)` is undefined if it is misaligned, but works on x86, and so is common. */
static bool is_cast_from_bytes(front *c, const expr *pointer)
{
    const type *from = pointer->kind == E_CONVERT ? pointer->a->type : NULL;
    return from && from->kind == TYPE_POINTER && fe_is_integer(from->base) && fe_size(c, from->base) == 1;
}

expr *fe_dereference(front *c, expr *e)
{
    e = fe_decayed(c, e);
    if (e->type->kind != TYPE_POINTER)
        fe_decline(c, "a pointer or an array is needed here");
    const type *t = e->type->base;
    if (is_cast_from_bytes(c, e))
        t = fe_qualified(c, t, IS_UNALIGNED);
    return fe_node(c, (expr){.kind = E_DEREFERENCE, .type = t, .a = e, .at = e->at, .may_fault = true});
}

expr *fe_member(front *c, expr *e, const name *wanted)
{
    if (e->type->kind == TYPE_EXOTIC)
        fe_decline(c, "uses %s", e->type->exotic_name);
    for (;;) {
        const member *m = e->type->kind == TYPE_RECORD ? fe_find_member(c, e->type, wanted) : NULL;
        if (!m)
            fe_decline(c, "there is no member called %s", wanted->text);
        const type *t = fe_qualified(c, m->type, e->type->qualifiers);
        e = fe_node(c, (expr){.kind = E_MEMBER, .type = t, .a = e, .member = m, .may_fault = true});
        if (m->name)
            return e;
    }
}

expr *fe_size_of(front *c, const type *t)
{
    if (t->sized_at_run_time)
        return fe_node(c, (expr){.kind = E_SIZE, .type = fe_basic(TYPE_ULONG), .measured = t});
    return fe_integer(c, TYPE_ULONG, (int64_t)fe_size(c, t));
}

/* ---- Conversions ---- */

expr *fe_cast(front *c, expr *e, const type *to)
{
    e = fe_decayed(c, e);
    const type *from = e->type;
    const expr shape = {.kind = E_CONVERT, .type = fe_unqualified(c, to), .a = e, .at = e->at};
    if (to->kind == TYPE_VOID)
        return fe_node(c, shape);
    if (to->kind == from->kind && (fe_is_real(to) || (to->record && to->record == from->record)))
        return e;
    if (e->kind == E_LONG_DOUBLE && (to->kind == TYPE_FLOAT || to->kind == TYPE_DOUBLE)) {
        const double number = to->kind == TYPE_FLOAT ? (float)*e->wide : (double)*e->wide;
        return fe_constant(c, shape.type, ir_real(c->f, fe_ir_type(c, to), number));
    }
    if (to->kind == TYPE_EXOTIC || from->kind == TYPE_EXOTIC)
        fe_decline(c, "uses %s", (to->kind == TYPE_EXOTIC ? to : from)->exotic_name);
    if (!fe_is_scalar(to) || !fe_is_scalar(from))
        fe_decline(c, "cannot convert between these types");
    const bool folds = e->kind == E_CONSTANT && (to->kind == TYPE_POINTER ? is_null(e) : to->kind < TYPE_LONG_DOUBLE) &&
                       (from->kind != TYPE_POINTER || to->kind == TYPE_POINTER);
    return fold(c, folds ? fe_convert(c, constant_value(e), shape.type).real : NULL, shape);
}

/* The bit-field whose width an expression's value has, if any. */
static const member *narrowed_by(const expr *e)
{
    while (e->kind == E_ASSIGN || e->kind == E_COMMA || (e->kind == E_GIVEN && e->member))
        if (e->kind == E_GIVEN)
            return e->member;
        else
            e = e->kind == E_ASSIGN ? e->a : e->b;
    return is_bit_field(e) ? e->member : NULL;
}

expr *fe_promote(front *c, expr *e)
{
    e = fe_decayed(c, e);
    const member *bits = narrowed_by(e);
    if (bits && bits->width <= 32)
        return fe_cast(c, e, fe_basic(bits->width < 32 || ir_is_signed(fe_ir_type(c, e->type)) ? TYPE_INT : TYPE_UINT));
    return fe_is_integer(e->type) ? fe_cast(c, e, fe_promoted(e->type)) : e;
}

/* gcc computes with an unsigned bit-field of 33 to 63 bits in that many bits. */
static bool has_odd_width(front *c, const expr *e)
{
    const member *bits = narrowed_by(e);
    return bits && bits->width > 32 && bits->width < 64 && !ir_is_signed(fe_ir_type(c, e->type));
}

static void refuse_odd_width(front *c, const expr *a, const expr *b)
{
    if (has_odd_width(c, a) && (!b || b->type->kind < TYPE_LONG || has_odd_width(c, b)))
        fe_decline(c, "computes with a bit-field that is wider than an int");
}

expr *fe_condition(front *c, expr *e)
{
    e = fe_decayed(c, e);
    if (!fe_is_scalar(e->type))
        fe_ir_type(c, e->type);
    /* Widening an integer does not change whether it is zero. */
    while (e->kind == E_CONVERT && fe_is_integer(e->type) && fe_is_integer(e->a->type) &&
           (e->type->kind == TYPE_BOOL || e->type->kind >= e->a->type->kind))
        e = e->a;
    return e;
}

/* 1 or 0, or -1 if it is not a constant. */
static int constant_truth(front *c, const expr *e)
{
    return e->kind == E_CONSTANT ? (int)fe_truth(c, constant_value(e))->bits : -1;
}

/* ---- Operators ---- */

static expr *part_of(front *c, expr *e, bool imaginary)
{
    if (e->type->kind != TYPE_COMPLEX)
        e = fe_cast(c, e, fe_complex_of(c, e->type));
    const type *t = fe_qualified(c, e->type->base, e->type->qualifiers);
    return fe_node(c, (expr){.kind = E_PART, .op = imaginary, .type = t, .a = e});
}

expr *fe_unary(front *c, int op, expr *e)
{
    if (op == K_REAL || op == K_IMAG)
        return part_of(c, e, op == K_IMAG);
    if (op == '!') {
        e = fe_condition(c, e);
        const int truth = constant_truth(c, e);
        return truth >= 0 ? fe_integer(c, TYPE_INT, !truth)
                          : fe_node(c, (expr){.kind = E_NOT, .type = fe_basic(TYPE_INT), .a = e});
    }
    e = fe_promote(c, e);
    const type *t = fe_common_type(c, e->type, e->type);
    refuse_odd_width(c, e, NULL);
    if (op == '+')
        return e;
    if (op == '~' && fe_is_real(t) && !fe_is_integer(t))
        fe_decline(c, "~ needs an integer");
    if (e->kind == E_LONG_DOUBLE) {
        const long double negated = -*e->wide;
        return fe_node(
            c, (expr){.kind = E_LONG_DOUBLE, .type = t, .wide = hl_heap_copy(c->heap, &negated, sizeof negated)});
    }
    return fold(c, e->kind == E_CONSTANT ? fe_negate(c, op, constant_value(e)).real : NULL,
                (expr){.kind = E_UNARY, .op = op, .type = t, .a = e});
}

static expr *logical(front *c, expr shape)
{
    shape.kind = shape.op == T_AND ? E_AND : E_OR;
    shape.type = fe_basic(TYPE_INT);
    shape.a = fe_condition(c, shape.a);
    shape.b = fe_condition(c, shape.b);
    const int left = constant_truth(c, shape.a);
    const int known = left < 0 || left == (shape.kind == E_OR) ? left : constant_truth(c, shape.b);
    return known >= 0 ? fe_integer(c, TYPE_INT, known) : fe_node(c, shape);
}

static expr *pointer_operation(front *c, expr shape)
{
    const bool both = shape.a->type->kind == shape.b->type->kind;
    if (fe_is_comparison(shape.op)) {
        const type *t = shape.a->type->kind == TYPE_POINTER && !is_null(shape.a) ? shape.a->type : shape.b->type;
        shape.a = fe_cast(c, shape.a, t);
        shape.b = fe_cast(c, shape.b, t);
        shape.type = fe_basic(TYPE_INT);
        return fe_node(c, shape);
    }
    if (shape.op == '+' && shape.a->type->kind != TYPE_POINTER) {
        expr *index = shape.a;
        shape.a = shape.b;
        shape.b = index;
    }
    if (shape.a->type->kind != TYPE_POINTER || fe_is_function_pointer(shape.a->type) ||
        fe_is_function_pointer(shape.b->type) ||
        (both ? shape.op != '-' : (shape.op != '+' && shape.op != '-') || !fe_is_integer(shape.b->type)))
        fe_decline(c, "cannot compute this with a pointer");
    shape.type = both ? fe_basic(TYPE_LONG) : fe_unqualified(c, shape.a->type);
    if (!both)
        shape.b = fe_cast(c, shape.b, fe_basic(TYPE_LONG));
    return fe_node(c, shape);
}

/* A real operand stays real beside a complex one. */
static expr *balanced(front *c, expr *e, const type *common)
{
    return fe_cast(c, e, e->type->kind == TYPE_COMPLEX ? common : fe_part(common));
}

expr *fe_binary(front *c, const token *at, int op, expr *a, expr *b)
{
    expr shape = {.kind = E_BINARY, .op = op, .at = at, .a = a, .b = b};
    if (op == ',') {
        b = fe_decayed(c, b);
        return fe_node(c, (expr){.kind = E_COMMA, .type = fe_unqualified(c, b->type), .at = at, .a = a, .b = b});
    }
    if (op == T_AND || op == T_OR)
        return logical(c, shape);
    shape.a = a = fe_promote(c, a);
    shape.b = b = fe_promote(c, b);
    if (a->type->kind == TYPE_POINTER || b->type->kind == TYPE_POINTER)
        return pointer_operation(c, shape);

    const bool shifts = op == T_SHL || op == T_SHR, grows = op == '+' || op == '-' || op == '*';
    const type *common = fe_common_type(c, a->type, b->type);
    const bool on_complex = grows || op == '/' || op == T_EQ || op == T_NE;
    if (!fe_is_integer(common) && !on_complex && !(fe_is_comparison(op) && fe_is_real(common)))
        fe_decline(c, "an operator cannot take operands of these types");
    if (grows || op == T_SHL) {
        refuse_odd_width(c, a, shifts ? NULL : b);
        if (grows)
            refuse_odd_width(c, b, a);
    }
    if (!shifts) {
        shape.a = balanced(c, a, common);
        shape.b = balanced(c, b, common);
    }
    shape.type = fe_is_comparison(op) ? fe_basic(TYPE_INT) : shifts ? fe_promoted(a->type) : common;
    shape.may_fault = (op == '/' || op == '%') && fe_is_integer(common) && shape.b->kind != E_CONSTANT;
    if (shape.a->kind != E_CONSTANT || shape.b->kind != E_CONSTANT)
        return fe_node(c, shape);
    return fold(c, fe_arithmetic(c, op, shape.a->constant, shape.b->constant), shape);
}

static const type *type_of_choice(front *c, const expr *yes, const expr *no)
{
    const type *a = yes->type, *b = no->type;
    if (a->kind == TYPE_VOID || b->kind == TYPE_VOID)
        return fe_basic(TYPE_VOID);
    if (a->kind == TYPE_RECORD)
        return a;
    if (a->kind != TYPE_POINTER && b->kind != TYPE_POINTER)
        return fe_common_type(c, a, b);
    if (b->kind != TYPE_POINTER || (a->kind == TYPE_POINTER && is_null(no) && b->base->kind == TYPE_VOID))
        return a;
    if (a->kind != TYPE_POINTER || (is_null(yes) && a->base->kind == TYPE_VOID))
        return b;
    const type *pointee = b->base->kind == TYPE_VOID ? b->base : a->base;
    return fe_pointer_to(c, fe_qualified(c, pointee, a->base->qualifiers | b->base->qualifiers));
}

static expr *stand_in(front *c, const expr *e)
{
    return fe_node(c, (expr){.kind = E_GIVEN, .type = fe_unqualified(c, e->type), .member = narrowed_by(e)});
}

expr *fe_choice(front *c, expr *condition, expr *yes, expr *no)
{
    yes = fe_promote(c, yes);
    no = fe_promote(c, no);
    condition = fe_condition(c, condition);
    const type *t = fe_unqualified(c, type_of_choice(c, yes, no));
    yes = fe_cast(c, yes, t);
    no = fe_cast(c, no, t);
    const int truth = constant_truth(c, condition);
    if (truth >= 0 && (truth ? yes : no)->kind == E_CONSTANT)
        return truth ? yes : no;
    return fe_node(c, (expr){.kind = E_CHOICE, .type = t, .a = condition, .b = yes, .c = no, .at = condition->at});
}

expr *fe_unless_zero(front *c, expr *first, expr *otherwise)
{
    if (first->kind == E_CONSTANT)
        return fe_choice(c, first, first, otherwise);
    first = fe_decayed(c, first);
    expr *tested = stand_in(c, first), *choice = fe_choice(c, tested, tested, otherwise);
    return fe_node(c, (expr){.kind = E_LET, .type = choice->type, .a = first, .b = choice, .old = tested});
}

expr *fe_assignment(front *c, const token *at, int op, expr *target, expr *source)
{
    if (target->kind < E_SYMBOL || target->kind > E_PART || target->type->kind == TYPE_ARRAY ||
        target->type->kind == TYPE_VOID || (target->type->qualifiers & IS_CONST))
        fe_decline(c, "assigns to something that cannot be changed");
    symbol *root = root_of(target);
    if (root) {
        root->assigned = true;
        root->last_write = at;
    }
    expr shape = {.kind = E_ASSIGN,
                  .op = op,
                  .type = fe_unqualified(c, target->type),
                  .at = at,
                  .a = target,
                  .has_effects = true};
    if (!op) {
        shape.c = fe_cast(c, source, target->type);
        return fe_node(c, shape);
    }
    shape.c = fe_promote(c, source);
    shape.old = stand_in(c, target);
    if (has_odd_width(c, target)) /* the store cuts the result to that width anyway */
        shape.old->member = NULL;
    shape.operand = stand_in(c, shape.c);
    shape.b = fe_cast(c, fe_binary(c, at, op, shape.old, shape.operand), target->type);
    return fe_node(c, shape);
}

expr *fe_call(front *c, const token *at, expr *callee, expr **arguments, size_t count)
{
    if (callee->kind != E_SYMBOL || callee->symbol->kind != SYMBOL_FUNCTION)
        callee = fe_decayed(c, callee);
    const type *t = callee->type->kind == TYPE_POINTER ? callee->type->base : callee->type;
    if (t->kind != TYPE_FUNCTION)
        fe_decline(c, "calls something that is not a function");
    const prototype *p = t->prototype;
    if (!p->old_style && (count < p->params.count || (count > p->params.count && !p->variadic)))
        fe_decline(c, "a call has the wrong number of arguments");
    for (size_t i = 0; i < count; i++)
        arguments[i] = !p->old_style && i < p->params.count ? fe_cast(c, arguments[i], p->params.at[i]->type)
                                                            : fe_promote(c, arguments[i]);
    const bool is_pure = callee->kind == E_SYMBOL && callee->symbol->is_pure;
    return fe_node(c, (expr){.kind = E_CALL,
                             .type = t->base,
                             .at = at,
                             .a = callee,
                             .arguments = arguments,
                             .argument_count = count,
                             .has_effects = !is_pure});
}
