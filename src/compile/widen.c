/* A C compiler keeps one vector of partial sums, so each addition waits for the last, and it adds up that vector one
 * element at a time. Here a reduction loop runs in strips, with an array of partial results as wide as a strip. */
#include "compile/lower.h"

enum { NARROW_STRIP = 32, WIDE_STRIP = 64, FEWEST_TRIPS = 16, LIGHT_OPERATIONS = 12, VECTOR_BYTES = 64 };

typedef struct {
    ir_function *f;
    ir_stmt *loop;
    const ir_expr *partials[8];
} widener;

static const ir_expr *partial_at(const widener *w, const ir_reduction *r, int k, const ir_stmt *lane)
{
    return ir_element(w->f, w->partials[k], ir_use(w->f, lane->var), ir_size(r->type));
}

static ir_stmt *for_lanes(const widener *w, ir_list *list, const ir_expr *count)
{
    return ir_for(w->f, list, ir_int(w->f, count->type, 0), count, ir_int(w->f, IR_I64, 1), w->loop->place);
}

ir_stmt *ir_across_strip(ir_function *f, ir_list *list, const ir_stmt *loop, const ir_expr *first, const ir_expr *count)
{
    ir_stmt *lane = ir_for(f, list, ir_int(f, count->type, 0), count, ir_int(f, IR_I64, 1), loop->place);
    *ir_notes_of(f, lane) = (ir_notes){.independent = true, .has_own_objects = loop->notes->has_own_objects};
    const ir_expr *moved = ir_binary(f, IR_MUL, ir_use(f, lane->var), ir_convert(f, count->type, loop->range.step));
    ir_assign(f, &lane->body, loop->var, ir_binary(f, loop->range.down ? IR_SUB : IR_ADD, first, moved), loop->place);
    return lane;
}

void ir_in_strips(ir_function *f, ir_list *list, const ir_stmt *loop, int width,
                  void (*add_strip)(void *context, ir_list *list, const ir_expr *first, const ir_expr *count),
                  void *context)
{
    const ir_place place = loop->place;
    const ir_type type = loop->var->type;
    const ir_expr *trips = ir_hold(f, list, ir_convert(f, IR_U64, ir_trips(f, loop)), place);
    ir_var *first = ir_declare(f, list, loop->range.first, place);
    ir_stmt *strip =
        ir_for(f, list, ir_int(f, IR_U64, 0), ir_with(f, IR_DIV, trips, width), ir_int(f, IR_I64, 1), place);
    add_strip(context, &strip->body, ir_use(f, first), ir_int(f, type, width));
    ir_effect(f, &strip->body, NULL, ir_named(f, "hl_keep_loop()"), place);
    const ir_expr *stride = ir_convert(f, type, ir_with(f, IR_MUL, loop->range.step, width));
    ir_assign(f, &strip->body, first, ir_binary(f, loop->range.down ? IR_SUB : IR_ADD, ir_use(f, first), stride),
              place);
    const ir_expr *left = ir_convert(f, type, ir_with(f, IR_REM, trips, width));
    left = ir_hold(f, list, left, place);
    add_strip(context, &ir_if(f, list, ir_with(f, IR_NE, left, 0), place)->body, ir_use(f, first), left);
}

static void add_partials(void *context, ir_list *list, const ir_expr *first, const ir_expr *count)
{
    const widener *w = context;
    ir_function *f = w->f;
    const ir_stmt *loop = w->loop;
    const ir_place place = loop->place;
    ir_stmt *lane = ir_across_strip(f, list, loop, first, count);
    ir_list stores = {0};
    int k = 0;
    for (const ir_reduction *r = loop->notes->foldable; r; r = r->next, k++) {
        ir_assign(f, &lane->body, r->var, ir_load(f, r->type, partial_at(w, r, k, lane), place), place);
        ir_store(f, &stores, partial_at(w, r, k, lane), ir_use(f, r->var), place);
    }
    ir_splice(&lane->body, ir_clone(f, loop->body));
    ir_splice(&lane->body, stores);
}

static void fold(const widener *w, ir_list *list, const ir_reduction *r, int k, int width)
{
    ir_function *f = w->f;
    const ir_place place = w->loop->place;
    const ir_expr *total;
    if (ir_is_float(r->type) && r->combiner <= IR_GREATEST) {
        const char *name = hl_heap_printf(f->heap, "%s_%s_of", ir_type_name(r->type), ir_combiner_name(r->combiner));
        total =
            ir_primitive(f, r->type, name, w->partials[k], ir_int(f, IR_I32, width * ir_size(r->type) / VECTOR_BYTES));
    } else {
        const ir_stmt *lane = for_lanes(w, list, ir_int(f, IR_I32, width));
        total = ir_load(f, r->type, partial_at(w, r, k, lane), place);
        list = &list->last->body;
    }
    ir_assign(f, list, r->var, ir_combine(f, r, ir_use(f, r->var), total), place);
}

static void widen(ir_function *f, ir_list *list, ir_stmt *loop, int width)
{
    const ir_place place = loop->place;
    widener w = {f, loop};
    ir_list restore = {0};
    int k = 0;
    list = &ir_append(f, list, (ir_stmt){.kind = IR_BLOCK, .place = place})->body;
    for (const ir_reduction *r = loop->notes->foldable; r; r = r->next, k++) {
        w.partials[k] = ir_allocate(f, list, ir_int(f, IR_I64, (int64_t)width * ir_size(r->type)), NULL, place);
        ir_stmt *lane = for_lanes(&w, list, ir_int(f, IR_I32, width));
        ir_store(f, &lane->body, partial_at(&w, r, k, lane), ir_identity(f, r), place);
        ir_assign(f, &restore, r->var, ir_hold(f, list, ir_use(f, r->var), place), place);
        fold(&w, &restore, r, k, width);
    }
    ir_in_strips(f, list, loop, width, add_partials, &w);
    ir_splice(list, restore);
}

/* 0 if the loop is best left alone. Compilers reorder integer reductions well enough. */
static int strip_width(const ir_lowering *l, ir_stmt *loop)
{
    int64_t trips;
    if (loop->kind != IR_FOR || !loop->notes || !loop->notes->independent || ir_size(loop->var->type) < 4 ||
        ir_contains(loop->body, IR_LOOPS | IR_KIND(IR_EFFECT)) ||
        (ir_as_int(ir_trips(l->f, loop), &trips) && trips < FEWEST_TRIPS))
        return 0;
    int reals = 0, count = 0, bytes = 0;
    for (const ir_reduction *r = loop->notes->foldable; r; r = r->next, count++) {
        reals += ir_is_float(r->type);
        bytes += ir_size(r->type);
    }
    if (!reals || count > (int)HL_COUNT(((widener *)NULL)->partials))
        return 0;
    return bytes == 4 && ir_sample_operations(loop->body, l->target->sample) <= LIGHT_OPERATIONS ? WIDE_STRIP
                                                                                                 : NARROW_STRIP;
}

static bool widen_in(const ir_lowering *l, ir_list *list)
{
    bool any = false;
    IR_TAKE (stmt, list) {
        const int width = strip_width(l, stmt);
        if (width) {
            widen(l->f, list, stmt, width);
            any = true;
            continue;
        }
        const bool in_body = widen_in(l, &stmt->body);
        if (widen_in(l, &stmt->otherwise) || in_body)
            ir_notes_of(l->f, stmt)->has_own_objects = any = true;
        ir_link(list, stmt);
    }
    return any;
}

void ir_widen_reductions(ir_lowering *l)
{
    widen_in(l, &l->f->body);
}
