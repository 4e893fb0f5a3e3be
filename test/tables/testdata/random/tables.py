"""Random tables, as other programs write and read them.

tables.py write SEED DIR  writes, for each table N:
    N.json             its rows, for Go's encoding/json
    N.WRITER.parquet   its rows, by pyarrow and by DuckDB
    N.avro             its rows, by fastavro, for every third table
  and tables_test.go, with a struct for each table and one that would lose a value.
tables.py check SEED DIR HEDDLE  reads each N.heddle.parquet with pyarrow and with DuckDB,
  and what a streaming job makes of the table by way of JSON Lines.
"""

import base64
import dataclasses
import datetime
import decimal
import itertools
import json
import os
import random
import struct
import subprocess
import sys
import uuid

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

TABLES, ROWS = 30, 300
PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
UNIT_NAMES = {"ms": "millisecond", "us": "microsecond", "ns": "nanosecond"}
EPOCH = datetime.datetime(1970, 1, 1)
decimal.getcontext().prec = 100


def same(value):
    return value


@dataclasses.dataclass
class Type:
    arrow: pa.DataType
    go: str
    draw: object  # makes a value, as pyarrow takes it
    to_go: object = same  # turns a value into what encoding/json takes
    tag: str = ""
    nullable: bool = False
    narrower: tuple = ()  # a Go type, and whether it loses a value

    def value(self, rng):
        return None if self.nullable and rng.random() < 0.25 else self.draw(rng)

    def go_value(self, value):
        return None if value is None else self.to_go(value)

    def go_type(self):
        return "*" * self.nullable + self.go

    def field(self, name):
        return pa.field(name, self.arrow, self.nullable)


def between(least, most):
    return lambda rng: rng.choice([least, most, 0, rng.randint(least, most), rng.randint(least, most)])


def integer(bits, signed):
    name = f"{'' if signed else 'u'}int{bits}"
    draw = between(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else between(0, 2**bits - 1)
    narrower = ("float64", lambda n: int(float(n)) != n) if bits == 64 else ("int8", lambda n: not -128 <= n < 128)
    return Type(pa.type_for_alias(name), name, draw, narrower=narrower)


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def real(rng):
    return rng.choice([0.0, 1.0, rng.random(), rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30)])


def string():
    return Type(pa.string(), "string", lambda rng: "".join(rng.choices('ab \n"\\,\0é日😀', k=rng.choice([0, 1, 2, 20]))))


def decimal_type(rng):
    precision = rng.choice([1, 4, 9, 10, 18, 19, 38])
    scale = rng.randint(0, precision)
    digits = between(1 - 10**precision, 10**precision - 1)
    t = Type(pa.decimal128(precision, scale), "string", lambda rng: decimal.Decimal(digits(rng)).scaleb(-scale), lambda d: f"{d:f}")
    t.tag, t.narrower = f"decimal({scale}:{precision})", ("float64", lambda d: decimal.Decimal(float(d)) != d)
    if precision <= 18 and rng.random() < 0.5:
        t.go, t.to_go = "int64", lambda d: int(d.scaleb(scale))
    return t


def instant(count, per_second):
    seconds, rest = divmod(count, per_second)
    return f"{(EPOCH + datetime.timedelta(seconds=seconds)).isoformat()}.{rest * 10**9 // per_second:09}Z"


def timestamp(rng):
    # DuckDB has no nanoseconds with a zone.
    unit, zone = rng.choice([("ms", None), ("ms", "UTC"), ("us", None), ("us", "UTC"), ("ns", None)])
    draw = between(-9 * 10**18, 9 * 10**18) if unit == "ns" else between(-62135596800 * PER_SECOND[unit], 253402300799 * PER_SECOND[unit])
    tag = f"timestamp({UNIT_NAMES[unit]}:{'utc' if zone else 'local'})"
    return Type(pa.timestamp(unit, zone), "time.Time", draw, lambda n: instant(n, PER_SECOND[unit]), tag)


def time_of_day(rng):
    unit = rng.choice(list(PER_SECOND))
    arrow, draw = pa.time32(unit) if unit == "ms" else pa.time64(unit), between(0, 86400 * PER_SECOND[unit] - 1)
    return Type(arrow, "time.Duration", draw, lambda n: n * 10**9 // PER_SECOND[unit], f"time({UNIT_NAMES[unit]}:local)")


SCALARS = [
    lambda rng: Type(pa.bool_(), "bool", lambda rng: rng.random() < 0.9),  # with long runs
    lambda rng: integer(rng.choice([8, 16, 32, 64]), True),
    lambda rng: integer(rng.choice([8, 16, 32, 64]), False),
    lambda rng: Type(pa.float32(), "float32", lambda rng: single(real(rng)), narrower=("int64", lambda x: x != int(x))),
    lambda rng: Type(pa.float64(), "float64", real, narrower=("float32", lambda x: single(x) != x)),
    lambda rng: string(),
    lambda rng: Type(pa.binary(), "[]byte", lambda rng: rng.randbytes(rng.randint(0, 9)), lambda b: base64.b64encode(b).decode()),
    lambda rng: Type(pa.binary(3), "[3]byte", lambda rng: rng.randbytes(3), list),
    lambda rng: Type(pa.uuid(), "string", lambda rng: rng.randbytes(16), lambda b: str(uuid.UUID(bytes=b)), "uuid"),
    lambda rng: Type(pa.date32(), "time.Time", between(-719162, 2932896), lambda days: instant(days * 86400, 1), "date"),
    decimal_type,
    decimal_type,
    timestamp,
    timestamp,
    time_of_day,
]


def size(rng):
    return rng.choice([0, 1, 2, 5])


def list_of(element):
    if element.go == "uint8":  # To encoding/json, a slice of them is base64.
        element.go, element.tag = "uint16", "uint(8)"
    return Type(
        pa.list_(element.field("element")),
        "[]" + element.go_type(),
        lambda rng: [element.value(rng) for _ in range(size(rng))],
        lambda values: [element.go_value(v) for v in values],
        element.tag,
    )


def map_of(key, value):
    return Type(
        pa.map_(key.arrow, value.field("value")),
        f"map[{key.go}]{value.go_type()}",
        lambda rng: [(k, value.value(rng)) for k in sorted({key.draw(rng) for _ in range(size(rng))})],
        lambda entries: {k: value.go_value(v) for k, v in entries},
        value.tag,
    )


def struct_of(fields):
    return Type(
        pa.struct([t.field(name) for name, t in fields.items()]),
        "struct{" + "; ".join(f'{n.upper()} {t.go_type()} `parquet:"{n},{t.tag}" avro:",{t.tag}"`' for n, t in fields.items()) + "}",
        lambda rng: {name: t.value(rng) for name, t in fields.items()},
        lambda row: {name: t.go_value(row[name]) for name, t in fields.items()},
    )


def any_type(rng, depth):
    shape = rng.choice(["scalar", "scalar", "scalar", "list", "map", "struct"]) if depth else "scalar"
    if shape == "list":
        t = list_of(any_type(rng, depth - 1))
    elif shape == "map":
        t = map_of(rng.choice([string(), integer(32, True)]), any_type(rng, depth - 1))
    elif shape == "struct":
        t = struct_of({f"f{i}": any_type(rng, depth - 1) for i in range(rng.randint(1, 3))})
    else:
        t = rng.choice(SCALARS)(rng)
    t.nullable = rng.random() < 0.6
    return t


def storage(t):
    """pyarrow makes nested UUIDs only by a cast."""
    if pa.types.is_struct(t):
        return pa.struct([f.with_type(storage(f.type)) for f in t])
    if pa.types.is_map(t):
        return pa.map_(t.key_type, t.item_field.with_type(storage(t.item_type)))
    if pa.types.is_list(t):
        return pa.list_(t.value_field.with_type(storage(t.value_type)))
    return getattr(t, "storage_type", t)


def avro_schema(field, names=itertools.count()):
    """Raises KeyError for a type that Avro lacks."""
    t, units = field.type, {"ms": "millis", "us": "micros", "ns": "nanos"}
    if pa.types.is_struct(t):
        schema = {"type": "record", "name": f"R{next(names)}", "fields": [{"name": f.name, "type": avro_schema(f)} for f in t]}
    elif pa.types.is_map(t):
        schema = {"type": {"string": "map"}[str(t.key_type)], "values": avro_schema(t.item_field)}
    elif pa.types.is_list(t):
        schema = {"type": "array", "items": avro_schema(t.value_field)}
    elif pa.types.is_decimal(t):
        schema = {"type": "bytes", "logicalType": "decimal", "precision": t.precision, "scale": t.scale}
    elif pa.types.is_timestamp(t):
        schema = {"type": "long", "logicalType": f"{'' if t.tz else 'local-'}timestamp-{units[t.unit]}"}
    elif pa.types.is_time(t):
        schema = {"type": {"ms": "int", "us": "long"}[t.unit], "logicalType": "time-" + units[t.unit]}
    elif t == pa.uuid():
        schema = {"type": "fixed", "name": f"F{next(names)}", "size": 16, "logicalType": "uuid"}
    elif pa.types.is_fixed_size_binary(t):
        schema = {"type": "fixed", "name": f"F{next(names)}", "size": t.byte_width}
    elif pa.types.is_integer(t) and t != pa.uint64():
        schema = "int" if t.bit_width < 32 else "long"
    else:
        plain = {"bool": "boolean", "float": "float", "double": "double", "string": "string", "binary": "bytes"}
        schema = {"type": "int", "logicalType": "date"} if t == pa.date32() else plain[str(t)]
    return ["null", schema] if field.nullable else schema


def avro_value(t, value):
    if value is None:
        return None
    if pa.types.is_struct(t):
        return {f.name: avro_value(f.type, value[f.name]) for f in t}
    if pa.types.is_map(t):
        return {k: avro_value(t.item_type, v) for k, v in value}
    return [avro_value(t.value_type, v) for v in value] if pa.types.is_list(t) else value


def fits_avro(t):
    try:
        return bool(avro_schema(t.field("")))
    except KeyError:
        return False


def declared(t):
    """Spells a type for heddle.output.schema."""
    if pa.types.is_struct(t):
        return "struct<" + ",".join(f"{f.name}:{declared(f.type)}" for f in t) + ">"
    if pa.types.is_map(t):
        return f"map<{declared(t.key_type)},{declared(t.item_type)}>"
    if pa.types.is_list(t):
        return f"array<{declared(t.value_type)}>"
    if pa.types.is_timestamp(t):
        return f"timestamp{'' if t.tz else '_ntz'}({t.unit})"
    if pa.types.is_time(t):
        return f"time({t.unit})"
    others = {str(pa.uuid()): "uuid", str(pa.binary(3)): "binary", str(pa.date32()): "date"}
    return others.get(str(t), str(t).replace("decimal128", "decimal"))


class Table:
    def __init__(self, seed, number):
        self.number, self.rng = number, random.Random(f"{seed} {number}")
        self.has_avro = number % 3 == 0
        # The first column makes sure that every scalar is in some table.
        types = itertools.chain([SCALARS[number % len(SCALARS)](self.rng)], iter(lambda: any_type(self.rng, 3), None))
        self.columns = {f"c{i}": t for i, t in zip(range(7), filter(fits_avro if self.has_avro else None, types))}
        self.type = struct_of(self.columns)
        self.rows = [self.type.draw(self.rng) for _ in range(ROWS)]
        self.schema = pa.schema(self.type.arrow)
        self.arrow = pa.Table.from_pylist(self.rows, pa.schema(storage(self.type.arrow))).cast(self.schema)

    def write(self):
        n, pick = self.number, self.rng.choice
        with open(f"{n}.json", "w") as file:
            json.dump([self.type.to_go(row) for row in self.rows], file)
        pq.write_table(self.arrow, f"{n}.pyarrow.parquet")
        pq.write_table(
            self.arrow,
            f"{n}.pyarrow-options.parquet",
            compression=pick(["none", "gzip", "zstd", "brotli", "lz4"]),
            use_dictionary=pick([True, False]),
            dictionary_pagesize_limit=pick([100, 10**6]),
            write_statistics=False,
            data_page_version=pick(["1.0", "2.0"]),
            data_page_size=64,
            write_batch_size=16,
            row_group_size=pick([70, ROWS]),
            store_decimal_as_integer=pick([True, False]),
            use_deprecated_int96_timestamps=pick([True, False]),
            use_compliant_nested_type=pick([True, False]),
        )
        duckdb.execute(f"copy (from '{n}.pyarrow.parquet') to '{n}.duckdb.parquet' (parquet_version {pick(['v1', 'v2'])})")
        if self.has_avro:
            with open(f"{n}.avro", "wb") as file:
                rows = [avro_value(self.type.arrow, row) for row in self.rows]
                codec = ["null", "deflate", "bzip2"][n // 3 % 3]
                fastavro.writer(file, avro_schema(self.type.field("")), rows, codec=codec, sync_interval=1000)

    def go_lines(self):
        yield f"agrees[{self.type.go}](t, {self.number})"
        for name, t in self.columns.items():
            values = [row[name] for row in self.rows]
            if None in values and not t.go.startswith(("[]", "map")):
                yield f'loses[struct{{ {name.upper()} {t.go} `parquet:",{t.tag}" avro:",{t.tag}"` }}](t, {self.number}, "{name}")'
            if t.narrower and any(v is not None and t.narrower[1](v) for v in values):
                yield f'loses[struct{{ {name.upper()} *{t.narrower[0]} }}](t, {self.number}, "{name}")'

    def check(self, path):
        got = pq.read_table(path)
        for name in self.columns:
            want = self.arrow[name]
            assert got[name].type == want.type and got[name].equals(want), f"{path}: pyarrow reads {name} as {got[name]}, not {want}"
        self.check_with_duckdb(path)

    def check_streaming(self, heddle):
        source = ["avro", f"{self.number}.avro"] if self.has_avro else ["parquet", f"{self.number}.pyarrow.parquet"]
        schema = ", ".join(f"{f.name} {declared(f.type)}" for f in self.schema)
        mapper = "python3 -c 'import json, sys; [print(json.dumps(json.loads(line))) for line in sys.stdin]'"
        job = ["-inputformat", source[0], "-input", source[1], "-mapper", mapper, "-reducer", "NONE", "-D", "mapreduce.job.maps=1"]
        output = ["-output", f"out{self.number}", "-outputformat", "parquet", "-D", "heddle.output.schema=" + schema]
        ran = subprocess.run([heddle, "mr", "streaming", "--local", *job, *output], capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        self.check_with_duckdb(f"out{self.number}/part-00000.parquet")

    def check_with_duckdb(self, path):
        ours, theirs = duckdb.read_parquet(path), duckdb.read_parquet(f"{self.number}.pyarrow.parquet")
        assert ours.types == theirs.types, f"{path}: DuckDB sees {ours.types}, not {theirs.types}"
        assert ours.to_arrow_table().equals(theirs.to_arrow_table()), f"{path}: DuckDB reads other values"


def main(command, seed, folder, heddle=None):
    os.chdir(folder)
    tables = [Table(seed, number) for number in range(TABLES)]
    if command == "check":
        for table in tables:
            table.check(f"{table.number}.heddle.parquet")
            table.check_streaming(heddle)
        return
    with open("tables_test.go", "w") as go:
        print('package random\nimport ("testing"; "time")\nfunc TestTables(t *testing.T) {', file=go)
        for table in tables:
            table.write()
            print(*table.go_lines(), sep="\n", file=go)
        print("}", file=go)


main(*sys.argv[1:])
