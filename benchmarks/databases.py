"""Seconds and peak memory of `lookalike synth` from PostgreSQL to PostgreSQL.

    python benchmarks/databases.py --rows 2000000 20000000 --tables 200

It makes two databases on the scratch server in LOOKALIKE_TEST_POSTGRES, and drops them again.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

SHOP = """
create table products (
    id serial primary key, sku text not null unique, category text not null, price numeric(8, 2)
);
create table customers (
    id serial primary key, email text not null unique, region text not null, age int, joined date
);
create table orders (
    id serial primary key, customer_id int not null references customers,
    status text not null, placed timestamptz not null
);
create table order_lines (
    id serial primary key, order_id int not null references orders,
    product_id int not null references products, quantity int not null, amount numeric(10, 2)
);
create table payments (
    id serial primary key, order_id int not null references orders, method text, fee numeric(6, 2)
);
"""
# A customer has 19 rows on average: 1, with 4 orders, 10 lines and 4 payments.
SHOP_ROWS = """
select setseed(0);
insert into products (sku, category, price)
select 'P-' || 10000 + i, (array['food', 'toys', 'books', 'tools'])[1 + i % 4],
    exp(1 + i % 4 * 0.5 + random())
from generate_series(1, {products}) i;
insert into customers (email, region, age, joined)
select left(md5(i::text), 6) || i || '@example.org',
    (array['north', 'south', 'east', 'west'])[1 + floor(4 * random() ^ 2)],
    18 + 30 * (random() + random()), date '2020-01-01' + (1000 * random())::int
from generate_series(1, {rows} / 19) i;
insert into orders (customer_id, status, placed)
select id, (array['shipped', 'paid', 'returned'])[1 + floor(3 * random() ^ 3)],
    date_trunc('second', joined + random() * interval '500 days')
from customers, generate_series(1, abs(hashint4(id) % 9));
insert into order_lines (order_id, product_id, quantity, amount)
select order_id, product_id, quantity, quantity * price
from (
    select id order_id, 1 + floor({products} * random() ^ 2)::int product_id,
        1 + floor(4 * random() ^ 2) quantity
    from orders, generate_series(0, abs(hashint4(-id) % 4))
) lines join products on products.id = product_id;
insert into payments (order_id, method, fee)
select id, (array['card', 'bank', 'cash'])[1 + floor(3 * random() ^ 2)], 3 * random() from orders;
"""
SMALL = """
create table table_{n} (
    id serial primary key, parent_id int {references}, status text not null,
    amount numeric(8, 2), quantity int, created date
);
"""
SMALL_ROWS = """
insert into table_{n} (parent_id, status, amount, quantity, created)
select 1 + floor({parents} * random()), (array['new', 'open', 'done'])[1 + i % 3],
    10 * (i % 3) + 20 * random(), 1 + floor(9 * random() ^ 2),
    date '2024-01-01' + (300 * random())::int
from generate_series(1, {rows}) i;
"""
CHAIN = 5  # small tables that follow each other by keys


def shop(rows: int) -> tuple[str, str]:
    """Return the SQL that defines five tables, and the SQL that gives them about so many rows."""
    return SHOP, SHOP_ROWS.format(rows=rows, products=min(rows // 100, 10_000))


def small_tables(count: int) -> tuple[str, str]:
    """Return the SQL that defines so many tables, and the SQL that gives each 30 to 500 rows."""
    rows = [30 + n % CHAIN * 100 + n * 37 % 71 for n in range(count)]
    parents = [rows[n - 1] if n % CHAIN else 1 for n in range(count)]
    references = [f"references table_{n - 1}" * bool(n % CHAIN) for n in range(count)]
    return (
        "".join(SMALL.format(n=n, references=own) for n, own in enumerate(references)),
        "select setseed(0);"
        + "".join(SMALL_ROWS.format(n=n, rows=rows[n], parents=parents[n]) for n in range(count)),
    )


@contextmanager
def database(name: str, sql: str) -> Iterator[str]:
    """Make a database from some SQL, and yield its URL."""
    server = os.environ["LOOKALIKE_TEST_POSTGRES"]
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"create database {name}")
        try:
            with psycopg.connect(url := f"{server.rpartition('/')[0]}/{name}") as link:
                link.execute(sql + "analyze;")
            yield url
        finally:
            admin.execute(f"drop database {name} with (force)")


def rows_in(url: str) -> int:
    """Count the rows of all of a database's tables."""
    with psycopg.connect(url) as link:
        names = link.execute("select tablename from pg_tables where schemaname = 'public'")
        return sum(link.execute(f"select count(*) from {n}").fetchone()[0] for (n,) in names)


def measure(label: str, tables: str, rows: str) -> None:
    """Fill the empty tables of one database from another, and print a row of figures."""
    name = f"scale_{os.getpid()}"
    with database(f"{name}_real", tables + rows) as real, database(f"{name}_made", tables) as made:
        command = [sys.executable, "-m", "lookalike", "synth", real, "-o", made, "--seed", "0"]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"synth failed on {label}.")
        print(
            f"| {label} | {rows_in(real):,} | {rows_in(made):,} | {seconds:.0f} "
            f"| {usage.ru_utime + usage.ru_stime:.0f} | {usage.ru_maxrss / 1024:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[], help="sizes of the five tables")
    parser.add_argument("--tables", type=int, nargs="*", default=[], help="numbers of small tables")
    asked = parser.parse_args()
    print("| Tables | Real rows | Synthetic rows | Seconds | CPU seconds | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for size in asked.rows:
        measure("5", *shop(size))
    for count in asked.tables:
        measure(str(count), *small_tables(count))
