"""C expressions that carry their range of values, so that none overflows and every float is an exact whole number."""

from typing import NamedTuple


class Type(NamedTuple):
    tag: str  # in the case format
    c: str
    bits: int
    low: int
    high: int

    @property
    def real(self):
        return self.tag[0] == "f"

    @property
    def unsigned(self):
        return self.tag[0] == "u"


def integer_types(name, bits):
    signed = Type(f"i{bits}", "signed char" if bits == 8 else name, bits, -(1 << bits - 1), (1 << bits - 1) - 1)
    return signed, Type(f"u{bits}", "unsigned" if bits == 32 else f"unsigned {name}", bits, 0, (1 << bits) - 1)


I8, U8 = integer_types("char", 8)
I16, U16 = integer_types("short", 16)
I32, U32 = integer_types("int", 32)
I64, U64 = integer_types("long", 64)
F32 = Type("f32", "float", 32, -(1 << 24), 1 << 24)
F64 = Type("f64", "double", 64, -(1 << 53), 1 << 53)
BOOL = Type("bool", "_Bool", 8, 0, 1)


class Value(NamedTuple):
    text: str
    type: Type
    low: int
    high: int

    def within(self, low, high):
        return low <= self.low and self.high <= high


def constant(number, kind=I32):
    suffix = {U32: "u", I64: "L", U64: "UL", F32: ".0f", F64: ".0"}.get(kind, "")
    return Value(f"({number}{suffix})" if number < 0 else f"{number}{suffix}", kind if suffix else I32, number, number)


def truth(text):
    return Value(text, I32, 0, 1)


def common_type(a, b):
    if a.real or b.real:
        return F64 if F64 in (a, b) else F32
    return max(I32, a, b, key=lambda kind: (kind.bits, kind.unsigned))


def fit(rng, value, low, high):
    """`value`, folded into low..high. That range holds 0, and goes no less far below 0 than above, if below at all."""
    if value.within(low, high):
        return value
    if value.type.real and rng.random() < 0.5:
        f = "f" if value.type == F32 else ""
        low, high = max(low, value.type.low), min(high, value.type.high)
        return Value(f"fmin{f}(fmax{f}({value.text}, {low}), {high})", value.type, low, high)
    if value.type.real:
        value = cast(rng, value, I32 if value.type == F32 else I64)
    kind = common_type(value.type, I32)
    high = min(high, kind.high - 1, I64.high - 1)
    if (low < 0 or value.low >= 0) and rng.random() < 0.5:
        return Value(f"({value.text} % {high + 1})", kind, -high if value.low < 0 else 0, high)
    mask = (1 << (high + 1).bit_length() - 1) - 1
    return Value(f"({value.text} & {mask})", kind, 0, mask)


def convert(rng, value, kind):
    """`value` as an implicit conversion to `kind` leaves it."""
    if kind == BOOL:
        return Value(value.text, kind, 0, 1)
    if kind.real or value.type.real:
        value = fit(rng, value, kind.low, kind.high)
    if value.within(kind.low, kind.high):
        return value._replace(type=kind)
    return Value(value.text, kind, kind.low, kind.high)


def cast(rng, value, kind):
    value = convert(rng, value, kind)
    return value._replace(text=f"(({kind.c}){value.text})")


def as_integer(rng, value):
    return cast(rng, value, rng.choice([I32, I64, U32, I16])) if value.type.real else value


def balanced(rng, a, b):
    """Both operands after the usual arithmetic conversions."""
    kind = common_type(a.type, b.type)
    if kind.real:
        a, b = (v if v.type.real else fit(rng, v, kind.low, kind.high) for v in (a, b))
    return convert(rng, a, kind), convert(rng, b, kind)


def add_or_multiply(rng, op, a, b):
    x, y = balanced(rng, a, b)
    ends = [{"+": p + q, "-": p - q, "*": p * q}[op] for p in (x.low, x.high) for q in (y.low, y.high)]
    result = Value(f"({x.text} {op} {y.text})", x.type, min(ends), max(ends))
    if result.within(x.type.low, x.type.high):
        return result
    if x.type.unsigned:
        return result._replace(low=0, high=x.type.high)
    return add_or_multiply(rng, op, fit(rng, a, -4000, 4000), fit(rng, b, -4000, 4000))


def bitwise(rng, op, a, b):
    a, b = balanced(rng, as_integer(rng, a), as_integer(rng, b))
    top = 1 << max(max(v.high, ~v.low).bit_length() for v in (a, b))
    return Value(f"({a.text} {op} {b.text})", a.type, -top if min(a.low, b.low) < 0 else 0, top - 1)


def shift(rng, op, a, b):
    a, count = as_integer(rng, a), as_integer(rng, b)
    kind = common_type(a.type, I32)
    if op == "<<" and not kind.unsigned:
        kind = U64 if kind == I64 else U32
        a = cast(rng, a, kind)
    text = f"({a.text} {op} {rng.choice([f'({count.text} & {kind.bits - 1})', rng.randrange(1, 9)])})"
    return Value(text, kind, min(a.low, 0), kind.high if op == "<<" else max(a.high, 0))


def divide(rng, op, a, b):
    a, b = as_integer(rng, a), fit(rng, as_integer(rng, b), 0, 15)
    form = rng.randrange(4)
    if form == 0:
        b = constant(rng.choice([2, 3, 7, 8, -2, -5, 1000]))
    elif form < 3:
        b = b._replace(text=f"({b.text} {rng.choice('+|')} 1)", low=1, high=16)
    a, b = balanced(rng, a, b)
    text = f"({b.text} ? {a.text} {op} {b.text} : 0)" if form == 3 else f"({a.text} {op} {b.text})"
    size = max(a.high, -a.low)
    return Value(text, a.type, max(-size, a.type.low) if min(a.low, b.low) < 0 else 0, min(size, a.type.high))


def compare(rng, op, a, b):
    if op not in ("&&", "||"):
        a, b = balanced(rng, a, b)
    return truth(f"({a.text} {op} {b.text})")


def select(rng, condition, a, b):
    a, b = balanced(rng, a, b)
    return Value(f"({condition} ? {a.text} : {b.text})", a.type, min(a.low, b.low), max(a.high, b.high))


def unary(rng, value):
    form = rng.randrange(5)
    if form == 0:
        return truth(f"(!{value.text})")
    if form == 1:
        return truth(f"__builtin_popcount({as_integer(rng, value).text})")._replace(high=32)
    value = fit(rng, value, -100000, 100000)
    size = max(value.high, -value.low)
    if form == 2:
        name = rng.choice(["floor", "ceil", "trunc", "rint", "round"])
        text, kind = rng.choice([(f"{name}f({value.text} * 0.25f)", F32), (f"{name}({value.text} / 2.0)", F64)])
        return Value(text, kind, -size, size)
    if not value.type.real:
        value = cast(rng, value, I32)
    if form == 3:
        return Value(f"({'-' if value.type.real else rng.choice('-~')}{value.text})", value.type, -size - 1, size)
    name = {F32: "fabsf", F64: "fabs", I32: "abs"}[value.type]
    return Value(f"{name}({value.text})", value.type, 0, size)


COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
OPERATORS = {
    **dict.fromkeys("+-*", add_or_multiply),
    **dict.fromkeys("&|^", bitwise),
    **dict.fromkeys(["<<", ">>"], shift),
    **dict.fromkeys("/%", divide),
    **dict.fromkeys([*COMPARISONS, "&&", "||"], compare),
}
