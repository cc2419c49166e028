/* Combining the partial results of reductions, for ir_partition(). */
#ifndef HL_COMPILE_PARTIALS_H
#define HL_COMPILE_PARTIALS_H

#include "compile/lower.h"

/* Partial results alternate between two sets of cells, so that a reduction needs only its one barrier. */
typedef struct ir_partials {
    ir_lowering *l;
    ir_function *f;
    int most_reduced;
    ir_var *parity;
    const ir_expr *team_cells, *block_cells, *lane_cells;
} ir_partials;

/* Makes room for the reductions in `body`, and adds to `list` what they need declared. */
ir_partials ir_make_partials(ir_lowering *l, ir_list *list, ir_list body);

/* A construct's reductions: holding the values that they had, and starting from the identity. */
const ir_expr **ir_save_reduced(ir_function *f, ir_list *list, const ir_stmt *construct);
void ir_start_reduced(ir_function *f, ir_list *list, const ir_stmt *construct);

/* Among the team, where a barrier goes between these two. Only a CPU needs `tile` and `tiles`. */
void ir_contribute(const ir_partials *p, ir_list *list, const ir_stmt *construct, const ir_expr *tile);
void ir_collect(const ir_partials *p, ir_list *list, const ir_stmt *construct, const ir_expr *const *before,
                const ir_expr *tiles);

/* Among the lanes of a GPU's tile. The first gives the `cells` for the others. */
const ir_expr *ir_lane_cells(ir_partials *p, int lanes);
void ir_collect_lanes(const ir_partials *p, ir_list *list, const ir_stmt *share, const ir_expr *const *before,
                      const ir_expr *cells);
const ir_expr *ir_any_lane(const ir_partials *p, ir_list *list, const ir_expr *flag, int lanes, const ir_expr *cells,
                           ir_place place);

#endif
