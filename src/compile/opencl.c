/* Fitting a program to OpenCL C 1.2: its grid, its address spaces, its names for functions, and its optional features.
 */
#include "compile/lower.h"
#include "compile/pointers.h"

#include <math.h>
#include <string.h>

/* ---- The grid ---- */

enum {
    OPERATIONS_A_LAUNCH = 60000, /* what one group gets through in the time between two launches */
    OPERATIONS_A_THREAD = 16     /* in a phase: below this, more groups take longer to start than they save */
};

static int power_of_two_up_to(double limit)
{
    int power = 1;
    while (power * 2 <= limit)
        power *= 2;
    return power;
}

hl_target hl_program_opencl_target(const hl_program *program, const hl_value *sample, int max_blocks, int threads,
                                   int most_threads)
{
    const hl_work work = hl_program_work(program, sample);
    const double width = fmax(work.widest, (work.serial - work.chained) / 64);
    hl_target target = {HL_GPU, 1, power_of_two_up_to(fmin(2 * width - 1, most_threads)), .sample = sample,
                        .opencl = true};
    /* The first phase needs a launch anyway. */
    if (work.phases > 0 && work.parallel > OPERATIONS_A_LAUNCH * fmax(work.phases - 1, 0.25)) {
        const double useful = fmin(work.widest, work.parallel / work.phases / OPERATIONS_A_THREAD) / threads;
        const int blocks = (int)fmin(power_of_two_up_to(fmin(2 * useful, 2.0 * max_blocks)), max_blocks);
        if (blocks * threads > target.threads && blocks * threads <= program->max_team) {
            target.blocks = blocks;
            target.threads = threads;
        }
    }
    return hl_program_limit_opencl(program, target);
}

hl_target hl_program_limit_opencl(const hl_program *program, hl_target target)
{
    /* A region with a critical section runs as a team of one, and the rest of the code must not see another. */
    const bool has_critical = ir_contains(program->function->body, IR_KIND(IR_CRITICAL));
    const int most = program->sees_team && has_critical ? 1 : program->max_team;
    target.threads = power_of_two_up_to(fmin(target.threads, most));
    target.blocks = target.blocks < most / target.threads ? target.blocks : most / target.threads;
    return target;
}

/* ---- Address spaces ---- */

typedef struct {
    ir_pointers pointers;
    ir_set mixed;
} mixer;

/* Both may be the same pointer. One that points nowhere has the type of a global one. */
static void meet(mixer *m, const ir_expr *a, const ir_expr *b)
{
    ir_set of_a = {0}, of_b = {0};
    const bool a_points = ir_add_targets(&m->pointers, a, &of_a), b_points = ir_add_targets(&m->pointers, b, &of_b);
    ir_set_merge(m->pointers.f->heap, &of_a, &of_b);
    if (!a_points || !b_points || of_a.count > 1)
        ir_set_merge(m->pointers.f->heap, &m->mixed, &of_a);
}

static const ir_expr *meet_operands(void *context, const ir_expr *e)
{
    if (e->count >= 2 && e->operands[e->count - 2]->type == IR_PTR && e->operands[e->count - 1]->type == IR_PTR)
        meet(context, e->operands[e->count - 2], e->operands[e->count - 1]);
    return e;
}

ir_set ir_find_mixed_objects(ir_function *f)
{
    mixer m = {ir_find_pointers(f)};
    ir_set_merge(f->heap, &m.mixed, &m.pointers.stored.targets);
    IR_WALK (f, stmt, f->body) {
        ir_rewrite_stmt(f, stmt, meet_operands, &m);
        if (stmt->kind == IR_ATOMIC)
            ir_add_targets(&m.pointers, stmt->address, &m.mixed);
        else if (stmt->var && stmt->var->type == IR_PTR && stmt->value)
            meet(&m, ir_use(f, stmt->var), stmt->value);
    }
    return m.mixed;
}

/* ---- Functions and features ---- */

typedef struct {
    ir_lowering *l;
    ir_place place;
} adapter;

static void need(const adapter *a, hl_feature feature)
{
    ir_place *first = &a->l->code->needs[feature];
    if (!first->file)
        *first = a->place;
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

/* OpenCL overloads <math.h>'s names for both types. The prelude has those that it lacks, or defines otherwise. */
static const char *math_name(const adapter *a, const ir_expr *call)
{
    static const char *const bessel[] = {"j0", "j1", "jn", "y0", "y1", "yn", NULL};
    static const char *const own[] = {"nearbyint", "scalbn", "ilogb", "lrint", "lround", "llrint", "llround", NULL};
    hl_heap *heap = a->l->f->heap;
    const bool single = call->type == IR_F32 || call->operands[0]->type == IR_F32;
    const char *name = hl_heap_printf(heap, "%.*s", (int)strlen(call->name) - single, call->name);
    if (is_among(name, bessel))
        need(a, HL_BESSEL);
    if (single && strcmp(name, "sqrt") == 0)
        need(a, HL_ROUNDED_DIVISION);
    return is_among(name, own) ? hl_heap_printf(heap, "hl_%s", name) : name;
}

static const ir_expr *adapt(void *context, const ir_expr *e)
{
    const adapter *a = context;
    ir_function *f = a->l->f;
    if (e->type == IR_F64)
        need(a, HL_DOUBLE);
    if (e->type == IR_F32 && e->op == IR_DIV)
        need(a, HL_ROUNDED_DIVISION);
    const bool only_moves = e->op == IR_SELECT || e->op == IR_BITCAST;
    for (int i = 0; i < e->count && !only_moves; i++)
        if (e->operands[i]->type == IR_F32 || (e->type == IR_F32 && e->operands[i]->type == IR_F64))
            need(a, HL_SUBNORMALS);

    ir_expr renamed = *e;
    if (e->op == IR_CALL) {
        renamed.name = math_name(a, e);
    } else if (e->op == IR_PRIMITIVE && strncmp(e->name, "hl_atomic_", strlen("hl_atomic_")) == 0) {
        renamed.name = hl_heap_printf(f->heap, "%s%s", ir_type_name(e->type), e->name + strlen("hl"));
        if (e->type == IR_U64)
            need(a, HL_WIDE_ATOMICS);
    } else {
        return e;
    }
    return hl_heap_copy(f->heap, &renamed, sizeof renamed);
}

/* Constant memory is small, and one more address space. */
static void move_tables(ir_lowering *l)
{
    ir_function *f = l->f;
    const ir_set addressed = ir_effects_of(f, f->body).addressed;
    hl_code *code = l->code;
    IR_MEMBERS (id, addressed)
        if (f->objects.at[id]->storage == IR_TABLE)
            code->table_bytes += f->objects.at[id]->table_bytes / 16 * 16 + 16;
    char *all = code->table_bytes ? hl_heap_alloc(f->heap, code->table_bytes) : NULL;
    size_t at = 0;
    IR_MEMBERS (id, addressed) {
        const ir_object *table = f->objects.at[id];
        if (!all || table->storage != IR_TABLE)
            continue;
        if (table->initial)
            memcpy(all + at, table->initial, table->table_bytes);
        const ir_expr *base = ir_primitive(f, IR_PTR, "HL_TABLES", NULL, NULL);
        HL_PUSH(f->heap, l->homes, (ir_home){table, .address = ir_with(f, IR_OFFSET, base, (int64_t)at)});
        at += table->table_bytes / 16 * 16 + 16;
    }
    code->tables = all;
}

void ir_adapt_to_opencl(ir_lowering *l)
{
    adapter a = {l, l->program->unit->place};
    IR_WALK (l->f, stmt, l->f->body) {
        a.place = stmt->place.file ? stmt->place : a.place;
        ir_rewrite_stmt(l->f, stmt, adapt, &a);
        if (stmt->var && stmt->var->type == IR_F64)
            need(&a, HL_DOUBLE);
    }
    move_tables(l);
}
