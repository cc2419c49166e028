#include "compile/work.h"

#include <limits.h>
#include <math.h>

enum { UNKNOWN_TRIPS = 16, LIKELY_TEAM = 16, FEWEST_LANE_TRIPS = 8 };

/* In hl_work's operations, for each parallel loop: the least that repays starting a team, and a thread's least share.
 */
enum { TEAM_WORK = 32768, TILE_WORK = 4096 };

double ir_sample_value(const ir_expr *e, const hl_value *sample, double otherwise)
{
    int64_t value;
    return e && ir_evaluate(e, sample, LIKELY_TEAM, &value) ? fmax((double)value, 0) : otherwise;
}

double ir_sample_trips(const ir_stmt *loop, const hl_value *sample)
{
    if (loop->notes && loop->notes->pinned)
        return 1;
    return ir_sample_value(loop->kind == IR_FOR && loop->notes ? loop->notes->most_trips : NULL, sample, UNKNOWN_TRIPS);
}

/* Addresses are left out: compilers all but remove their arithmetic. */
static double operations(const ir_expr *e)
{
    if (!e || e->count == 0 || e->op == IR_LOAD)
        return e && e->op == IR_LOAD;
    double count = e->op == IR_CALL ? 16 : e->op == IR_DIV || e->op == IR_REM ? 6 : e->op != IR_CONVERT;
    for (int i = 0; i < e->count; i++)
        count += operations(e->operands[i]);
    return count;
}

bool ir_suits_lanes(const ir_stmt *loop, const hl_value *sample)
{
    return loop->kind == IR_FOR && !loop->shared && loop->notes && loop->notes->independent &&
           ir_sample_trips(loop, sample) >= (loop->simd ? 2 : FEWEST_LANE_TRIPS);
}

const ir_stmt *ir_widest_for_lanes(ir_list list, const hl_value *sample)
{
    const ir_stmt *widest = NULL;
    IR_EACH (stmt, list) {
        const ir_stmt *inner = ir_widest_for_lanes(stmt->body, sample);
        const ir_stmt *const found[] = {inner || !ir_suits_lanes(stmt, sample) ? inner : stmt,
                                        ir_widest_for_lanes(stmt->otherwise, sample)};
        for (size_t i = 0; i < HL_COUNT(found); i++)
            if (found[i] && (!widest || ir_sample_trips(found[i], sample) > ir_sample_trips(widest, sample)))
                widest = found[i];
    }
    return widest;
}

static double width_of(const ir_stmt *loop, int collapse, const hl_value *sample)
{
    const ir_stmt *inner = collapse ? loop->body.last : NULL;
    if (inner && inner->kind == IR_FOR)
        return ir_sample_trips(loop, sample) * width_of(inner, collapse - 1, sample);
    inner = ir_widest_for_lanes(loop->body, sample);
    return ir_sample_trips(loop, sample) * (inner ? ir_sample_trips(inner, sample) : 1);
}

typedef enum freedom { CHAINED, INDEPENDENT, PARALLEL } freedom;

static void add_work(ir_list list, const hl_value *sample, double times, freedom is, hl_work *work)
{
    for (const ir_stmt *stmt = list.first; stmt; stmt = stmt == list.last ? NULL : stmt->next) {
        if (stmt->notes && stmt->notes->rare)
            continue;
        const double own = operations(stmt->value) + (stmt->kind == IR_ATOMIC ? 20 : stmt->kind == IR_STORE);
        const bool starts = stmt->kind == IR_SHARE || stmt->kind == IR_PARALLEL;
        *(is == PARALLEL ? &work->parallel : &work->serial) += times * own;
        work->chained += is == CHAINED ? times * own : 0;
        work->phases += starts ? times : 0;
        if (stmt->shared)
            work->widest = fmax(work->widest, width_of(stmt, stmt->collapse, sample));
        if (stmt->kind == IR_PARALLEL)
            work->widest = fmax(work->widest, 64);
        const double inside = ir_is_loop(stmt) ? times * ir_sample_trips(stmt, sample) : times;
        const bool spreads = is == CHAINED && stmt->kind == IR_FOR && stmt->notes && stmt->notes->independent;
        add_work(stmt->body, sample, inside, starts ? PARALLEL : spreads ? INDEPENDENT : is, work);
        add_work(stmt->otherwise, sample, inside, is, work);
    }
}

double ir_sample_operations(ir_list list, const hl_value *sample)
{
    hl_work work = {0};
    add_work(list, sample, 1, CHAINED, &work);
    return work.serial + work.parallel;
}

static double bytes_touched(const ir_function *f, ir_list list, int slot, const hl_value *sample, bool parallel)
{
    double bytes = 0;
    IR_EACH (stmt, list) {
        if (stmt->notes && stmt->notes->rare)
            continue;
        if (stmt->kind == IR_CRITICAL)
            return INFINITY;
        const ir_set targets = stmt->notes && ir_accessed(stmt) ? stmt->notes->targets : (ir_set){0};
        IR_MEMBERS (id, targets) {
            if (f->objects.at[id]->storage != IR_SLOT || f->objects.at[id]->slot != slot)
                continue;
            /* Every thread repeats a serial load. */
            if (stmt->kind == IR_ATOMIC || (stmt->kind != IR_STORE && !parallel))
                return INFINITY;
            bytes += ir_size(ir_accessed_type(stmt));
        }
        const double inside = bytes_touched(f, stmt->body, slot, sample, parallel || stmt->shared);
        const double trips = ir_is_loop(stmt) ? fmax(ir_sample_trips(stmt, sample), 1) : 1;
        /* One thread would wait for each access in turn. */
        if (inside > 0 && trips > UNKNOWN_TRIPS && !stmt->shared && !ir_suits_lanes(stmt, sample))
            return INFINITY;
        bytes += fmax(inside * trips, bytes_touched(f, stmt->otherwise, slot, sample, parallel));
    }
    return bytes;
}

bool hl_program_passes_once(const hl_program *program, int slot, const hl_value *values)
{
    const int ways = program->slots[slot].direction == HL_INOUT ? 2 : 1;
    const ir_function *f = program->function;
    return program->max_team == INT_MAX &&
           bytes_touched(f, f->body, slot, values, false) <= 1.5 * ways * (double)values[slot].bytes;
}

hl_work hl_program_work(const hl_program *program, const hl_value *values)
{
    hl_work work = {0};
    add_work(program->function->body, values, 1, CHAINED, &work);
    return work;
}

int hl_program_tiles(const hl_program *program, const hl_value *values, int threads, int cores)
{
    double tiles = program->parallel ? threads : 1;
    if (tiles == 0) {
        const hl_work work = hl_program_work(program, values);
        const double each_loop = work.parallel / fmax(work.phases, 1);
        tiles = each_loop < TEAM_WORK ? 1 : fmin(fmin(each_loop / TILE_WORK, work.widest), cores);
    }
    return (int)fmax(fmin(tiles, program->max_team), 1);
}
