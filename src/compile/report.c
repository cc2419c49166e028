/* What `explain` says about each loop. */
#include "compile/passes.h"

typedef struct {
    hl_program *program;
    ir_function *f;
    HL_LIST(hl_loop_report) loops;
} reporter;

typedef struct {
    int depth, collapsed;
    bool in_parallel;
} surroundings;

static const char *checking_of(const reporter *r, const ir_stmt *loop)
{
    static const char *const words[] = {"none", "proved", "hoisted", "inline"};
    ir_checking worst = IR_NOTHING_TO_CHECK;
    IR_WALK (r->f, stmt, loop->body)
        if (stmt->notes && !stmt->notes->rare && stmt->notes->checking > worst)
            worst = stmt->notes->checking;
    return r->program->checked ? words[worst] : "off";
}

static void report_loop(reporter *r, ir_stmt *loop, surroundings around)
{
    hl_heap *heap = &r->program->heap;
    const ir_notes *notes = ir_notes_of(r->f, loop);
    const bool parallel = loop->shared || around.collapsed > 0, innermost = !ir_contains(loop->body, IR_LOOPS);
    const bool simd = notes->independent && (loop->simd || innermost);
    hl_loop_report report = {loop->place.file,
                             loop->place.line,
                             around.depth,
                             parallel ? (simd ? "parallel simd" : "parallel")
                             : simd   ? "simd"
                                      : "serial",
                             checking_of(r, loop),
                             notes->limit,
                             notes->fix};
    if (!report.limit && loop->kind == IR_LOOP && !ir_contains(loop->body, IR_KIND(IR_SHARE) | IR_KIND(IR_PARALLEL)))
        report.limit = loop->text ? loop->text : "the number of iterations is not known when it starts";
    const bool is_short = notes->most_trips && notes->most_trips->op == IR_CONSTANT &&
                          (int64_t)notes->most_trips->bits < (innermost ? 4096 : 16);
    if (!report.limit && notes->independent && !around.in_parallel && !parallel && !is_short) {
        report.limit = "its iterations are independent, but no pragma shares them among the cores";
        report.fix = "if it is long, add #pragma omp parallel for";
    }
    HL_PUSH(heap, r->loops, report);
}

static void report_list(reporter *r, ir_list list, surroundings around)
{
    IR_EACH (stmt, list) {
        surroundings inside = around;
        inside.in_parallel |= stmt->kind == IR_SHARE || stmt->kind == IR_PARALLEL;
        if (ir_is_loop(stmt) && !stmt->implicit && !(stmt->notes && stmt->notes->rare)) {
            report_loop(r, stmt, around);
            inside.depth++;
            inside.collapsed = stmt->shared ? stmt->collapse : around.collapsed - 1;
            inside.in_parallel |= stmt->notes->independent; /* the advice is for the outermost */
        }
        report_list(r, stmt->body, inside);
        report_list(r, stmt->otherwise, inside);
    }
}

void ir_report_loops(hl_program *program, ir_function *checked)
{
    reporter r = {program, checked};
    report_list(&r, checked->body, (surroundings){0});
    program->loops = r.loops.at;
    program->loop_count = r.loops.count;
}
