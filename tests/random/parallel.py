"""OpenMP constructs. Each iteration owns what it writes, apart from totals, whose updates commute."""

import re
from dataclasses import dataclass, replace

import arithmetic as ar
from arithmetic import BOOL, F32, F64, I32, I64, U32, U64
from scope import Extent, Index, View, read_only
from statements import (
    Removable,
    block,
    braces,
    call_helper,
    guarded,
    kind_of_statement,
    loop_header,
    near_miss,
    outside,
    pick_base,
    publish,
    statement,
    store,
)

BARRIER = "#pragma omp barrier"


@dataclass
class Total:
    """Something that many iterations update with one operator, and none reads."""

    view: View
    op: str
    how: str  # "reduction", "atomic" or "critical"
    room: int = 0  # for a sum that must not overflow or round: how much more may be added
    runs: int = 1  # of the scope that started it

    @property
    def clause(self):
        section = f"[0:{self.view.extents[0]}]" if self.view.extents else ""
        return f"reduction({self.op} : {self.view.name}{section})"

    def combine(self, target, term):
        if self.op in ("min", "max"):
            return f"if ({term} {'<' if self.op == 'min' else '>'} {target}) {target} = {term};"
        return f"{target} = {target} {self.op} {term};" if self.op in ("&&", "||") else f"{target} {self.op}= {term};"


def closed_operator(s, view):
    """An operator whose results stay in the range of `view`."""
    products = ["*"] * (view.type.bits >= 32)
    return s.rng.choice(["+", "+", "+", "^", "|", "&", "min", "max", *products] if view.wraps else ["min", "max"])


def update(s, total):
    view, name = total.view, s.program.name("term")
    if total.op in ("&&", "||"):
        term = s.condition()
    elif total.room:
        total.room = max(total.room // 2, 1)
        size = total.room // (s.runs // total.runs)
        term = ar.fit(s.rng, s.expression(), -size, size).text if size > 1 else "0"
    else:
        term = s.value_for(view)
    target, guard = s.element(view)
    s.program.writes.add(view.root)
    line = total.combine(target, f"({name} | 1)" if total.op == "*" else name)
    code = {"reduction": [line], "atomic": ["#pragma omp atomic", line], "critical": critical(line)}[total.how]
    return [f"{view.type.c} {name} = {term};", guarded(guard, code)]


def critical(line):
    return ["#pragma omp critical", braces("", line)]


@kind_of_statement(0, 3, 3)
def another_update(s):
    return s.totals and update(s, s.rng.choice(s.totals))


def may_reduce(view, simd):
    """A section must not be empty, and gcc 12 crashes on one of variable length in a simd loop."""
    return view.name and all(e.base.isdigit() or (e.base == "m" and e.extra and not simd) for e in view.extents)


def protection(s, view, op, simd):
    ways = ["reduction"] * 12 * bool(may_reduce(view, simd))
    if not simd:
        ways += ["critical"] + ["atomic"] * 2 * (op in "+*^|&")
    return s.rng.choice(ways) if ways else None


def fresh_total(s, simd):
    """A new variable or small array to reduce into, and its declaration."""
    if s.chance(0.12):
        view = replace(s.program.variable("all", kind=I32), low=0, high=1)
        op = s.rng.choice(["&&", "||"])
        return Total(view, op, "reduction"), f"int {view.name} = {int(op == '&&')};"
    extents = [Extent(s.rng.choice(["3", "8", "37"]))] if s.chance(0.2) else []
    view = s.program.variable("sum", extents, s.rng.choice([I32, I32, I64, F32, F32, F64, U32, U64]))
    start = s.value_for(replace(view, low=0, high=9), s.leaf())
    line = f"{view.type.c} {view.name}" + (f"[{extents[0]}] = {{{start}}};" if extents else f" = {start};")
    if view.wraps or s.chance(0.25):
        op = closed_operator(s, view)
        return Total(view, op, protection(s, view, op, simd)), line
    room = view.type.high // 2
    return Total(replace(view, low=-room - 9, high=room + 9), "+", protection(s, view, "+", simd), room, s.runs), line


def owned_views(s, view, indices):
    """The parts of `view` that one iteration may have to itself, if it has an axis for each index."""
    views = [view]
    for index in indices:
        axes = [axis for axis, extent in enumerate(views[0].extents) if extent.base == index.base]
        if not axes:
            return []
        axis = s.rng.choice(axes)
        extent = views[0].extents[axis]
        subscripts = [s.distinct_subscript(extent, index)]
        if extent.times > 1 and index.high < 0 and s.chance(0.6):
            subscripts = [f"{extent.times} * {index.name} + {r}" for r in range(s.rng.randint(2, extent.times))]
        views = [part.fix(axis, subscript) for part in views for subscript in subscripts]
    return views


def first_store(s, view):
    """Writes all or most of a view, so that whole arrays get written."""
    if view.extents and s.affords(view.extents[0].base):
        index, header, guard = loop_header(s, view.extents[0].base, plain=s.chance(0.6))
        inner = s.inside_loop(index)
        return guarded(guard, braces(header, first_store(inner, s.rng.choice(owned_views(inner, view, [index])))))
    return guarded(s.condition() if s.chance(0.2) else None, store(s, view))


def iteration(s, indices, level, totals, privates=()):
    """The body of a loop whose iterations run in any order."""
    taken = {total.view.root for total in totals} | {view.root for view in privates}
    owned, fault = [], []
    candidates = s.rng.sample(s.writable(), len(s.writable()))
    for view in sorted(candidates, key=lambda view: view.root not in s.program.unwritten and s.chance(0.7)):
        parts = owned_views(s, view, indices) if view.root not in taken else []
        if parts and (not owned or s.chance(0.25)):
            taken.add(view.root)
            if s.program.wants_fault and view.name and s.chance(0.2):
                s.program.wants_fault = False
                s.program.writes.add(view.root)
                subscript = near_miss(s.inner(indices=indices), view.extents[0], distinct=True)
                fault = [f"{view.name}[{subscript}] = 1;{outside(subscript, view.extents[0])}"]
            else:
                owned += parts
    inner = s.inner(views=read_only(v for v in s.views if v.root not in taken) + owned, level=level, totals=totals)
    for index in indices:
        inner = inner.inside_loop(index, depth=inner.depth, jumps=("continue;",))
    code = []
    for view in privates:
        code.append(f"{view.name} = {inner.value_for(view)};")
        inner.views.append(view)
    code += block(inner, 0, 2)
    code += [Removable(guarded(inner.condition() if s.chance(0.4) else None, fault))] if fault else []
    code += [Removable(first_store(inner, view)) for view in owned]
    code += [Removable(update(inner, total)) for total in totals]
    return code + block(inner, 0, 1)


def loop_nest(s, simd):
    """One loop, or two to collapse: their indices, their headers, and a condition that must hold around them."""
    grids = [v.extents for v in s.writable() if len(v.extents) == 2]
    if grids and s.chance(0.25):
        first, second = s.rng.sample(s.rng.choice(grids), 2)
        outer, header, guard = loop_header(s, first.base, plain=first.base == second.base)
        if s.inside_loop(outer).affords(second.base):
            index, inner_header, inner_guard = loop_header(s, second.base, outer=None if simd else outer)
            return (outer, index), [header, inner_header], " && ".join(filter(None, [guard, inner_guard]))
    base = pick_base(s)
    if not base:
        return None
    index, header, guard = loop_header(s, base, outer=s.indices[-1] if s.indices else None)
    return (index,), [header], guard


def existing_totals(s, simd, shared):
    totals = []
    for view in s.rng.sample(shared, min(len(shared), s.rng.choice([0, 0, 1, 1, 2]))):
        op = closed_operator(s, view)
        how = protection(s, view, op, simd)
        if how == "critical" and s.chance(0.75):
            continue
        if how and view.type != BOOL and all(total.view.root != view.root for total in totals):
            totals.append(Total(view, op, how))
    return totals


def omp_loop(s, directive, nowait=False, own_totals=()):
    """`own_totals` belong to each thread already. Inside a region, nothing new is declared: it would not be shared."""
    simd, in_region = "simd" in directive or "loop" in directive, directive.startswith("for")
    nest = loop_nest(s, simd)
    if not nest:
        return None
    indices, headers, guard = nest
    before, clauses, privates, results = [], ["collapse(2)"] * (len(indices) - 1), [], []
    totals = existing_totals(s, simd, s.writable())
    totals += [total for total in s.totals if total.how == "reduction" and may_reduce(total.view, simd)]
    for _ in range(0 if in_region else s.rng.choice([0, 1, 1, 2] if simd else [0, 0, 1, 2])):
        total, line = fresh_total(s, simd)
        totals, before, results = [*totals, total], [*before, line], [*results, total.view]
    clauses += [total.clause for total in totals if total.how == "reduction"]
    if not in_region and s.chance(0.25):
        privates = [s.program.variable("w")]
        before.append(f"{privates[0].type.c} {privates[0].name} = 1;")
        # After no iterations, a lastprivate variable's value is unspecified.
        triangular = any(re.search(rf"\b{i.name}\b", headers[-1]) for i in (*s.indices, *indices[:-1]))
        if s.chance(0.6) and "loop" not in directive and not triangular:
            guard = " && ".join(f"{index.base} >= {index.low - index.high}" for index in indices)
            clauses.append(f"lastprivate({privates[0].name})")
            results += privates
        else:
            clauses.append(f"private({privates[0].name})")
    if directive.startswith("parallel for"):
        reduced = {total.view.root for total in totals}
        copies = [v.name for v in s.views if v.name and not v.extents and v.root not in reduced]
        clauses += [f"firstprivate({s.rng.choice(copies)})"] if copies and s.chance(0.2) else []
        clauses += [s.rng.choice(["if(n > 40)", "num_threads(3)", "default(shared)"])] * s.chance(0.1)
    if "for" in directive and len(indices) == 1 and s.chance(0.2):
        clauses.append(f"schedule({s.rng.choice(['static', 'static, 3', 'dynamic, 16', 'guided'])})")
    code = iteration(s, indices, "simd" if simd else "thread", (*totals, *own_totals), privates)
    for header in reversed(headers):
        code = braces(header, code)
    code = guarded(guard, [" ".join(["#pragma omp", directive, *clauses, *["nowait"] * nowait]), code])
    code = [before, code, [BARRIER] * bool(guard and in_region and not nowait), [publish(s, view) for view in results]]
    s.views += results
    return code


@kind_of_statement(12, 0, 0, nests=True)
def parallel_loop(s):
    return omp_loop(s, s.rng.choice(["parallel for"] * 8 + ["parallel for simd", "parallel for simd", "parallel loop"]))


@kind_of_statement(1, 4, 0, nests=True)
def simd_loop(s):
    return omp_loop(s, "simd")


# The parts of a region. Each returns its code, and whether it ends with a barrier.


def shared_loop(s):
    nowait = s.chance(0.3)
    return omp_loop(s, s.rng.choice(["for", "for", "for simd"]), nowait), not nowait


def one_thread(s):
    directive = s.rng.choice(["single", "single", "single nowait", "master"])
    return [f"#pragma omp {directive}", braces("", block(s.inner()))], directive == "single"


def sections(s):
    """Each may write every other root, and reads none that the other may write."""
    roots = list(dict.fromkeys(view.root for view in s.writable()))
    halves = ([view for view in s.views if view.root not in roots[k::2]] for k in (0, 1))
    parts = [["#pragma omp section", braces("", block(s.inner(views=views)))] for views in halves]
    return ["#pragma omp sections", braces("", parts)], True


def by_thread_number(s):
    base = pick_base(s)
    if not base:
        return None, False
    i, me, team = s.program.name("i"), "omp_get_thread_num()", "omp_get_num_threads()"
    cyclic = f"for (long {i} = {me}; {i} < {base}; {i} += {team})"
    blocked = f"for (long {i} = (long){base} * {me} / {team}; {i} < (long){base} * ({me} + 1) / {team}; {i}++)"
    return braces(s.rng.choice([cyclic, blocked]), iteration(s, (Index(i, I64, base),), "thread", ())), False


def partial_totals(s):
    targets = [view for view in s.writable() if not view.extents and view.wraps]
    if not targets:
        return None, False
    target = s.rng.choice(targets)
    part = Total(s.program.variable("part", kind=target.type), s.rng.choice(["+", "^", "max"]), "reduction")
    loop = omp_loop(s.inner(views=[v for v in s.views if v.root != target.root]), "for", True, (part,))
    s.program.writes.add(target.root)
    merge = critical(part.combine(target.pattern, part.view.name))
    return loop and [f"{target.type.c} {part.view.name} = 0;", loop, merge], False


def region_steps(s):
    if s.runs > 8 or s.depth > 3:
        return None, False
    t = s.program.name("step")
    body = region_body(s.inside_loop(Index(t, I32, "3")))
    leave = Removable([guarded(s.condition(), ["break;"]), BARRIER] if s.chance(0.5) else [])
    return braces(f"for (int {t} = 0; {t} < 3; {t}++)", body, BARRIER, leave), False


def orphaned(s):
    return s.depth < 3 and [call_helper(s, region_body, "void") + ";"], False


def region_body(s):
    """Until the next barrier, nothing touches what was written since the last, and nothing writes what was read."""
    program, code, private = s.program, [], []
    all_reads, all_writes, reads, writes = program.reads, program.writes, set(), set()
    for _ in range(s.rng.randint(2, 4)):
        program.reads, program.writes = set(), set()
        shared = [replace(v, writable=v.writable and v.root not in reads) for v in s.views if v.root not in writes]
        if s.chance(0.2):
            every_thread = s.inner(views=read_only(shared) + private)
            part, waits = statement(every_thread), False
            private = every_thread.views[len(shared) :]
        else:
            kinds = [shared_loop] * 5 + [one_thread] * 3 + [sections]
            kinds += [by_thread_number, partial_totals, region_steps, orphaned]
            part, waits = s.rng.choice(kinds)(s.inner(views=shared + read_only(private)))
        all_reads, all_writes = all_reads | program.reads, all_writes | program.writes
        reads, writes = reads | program.reads, writes | program.writes
        code.append(Removable(part or [], [BARRIER] * waits))
        if not (part and waits) and s.chance(0.5):
            code.append(BARRIER)
        if (part and waits) or code[-1] == BARRIER:
            reads, writes = set(), set()
    program.reads, program.writes = all_reads, all_writes
    return code


@kind_of_statement(5, 0, 0, nests=True)
def region(s):
    return ["#pragma omp parallel", braces("", region_body(s.inner(level="thread", jumps=())))]
