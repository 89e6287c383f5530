"""The batch baseline: DuckDB computing each user's links and discoveries once, for the end of the log.

python benchmarks/baseline.py LOG OUT.jsonl [--growth]

With --growth it also ranks each item's first 50 links among their peers, and sums up bets on them by user.
"""

import sys

import duckdb

QUERY = """
    with degrees as (select item, count(*) as degree from links group by item),
    cutoff as (select quantile_disc(degree, 0.99) as degree from degrees),
    finders as (
        select unnest(min_by(person, first_time, 5)) as person
        from links
        where item in (select item from degrees where degree > (select degree from cutoff))
        group by item
    ),
    found as (select person, count(*) as discoveries from finders group by person),
    made as (select person, count(*) as links from links group by person)
    select person as "user", links, discoveries from made left join found using (person)
"""

GROWTH = """
    with places as (
        select hash(person) as person, first_time,
            row_number() over (partition by hash(item) order by first_time) as place,
            count(*) over (partition by hash(item)) - place as growth
        from links qualify place <= 50
    ),
    bands as (select *, log(1.5, place + 0.001)::int as band from places),
    peers as (
        select *, row_number() over (partition by band order by first_time) // 400 * 20 + band as peers from bands
    ),
    ranks as (select *, cume_dist() over (partition by peers order by growth desc) as share from peers),
    bets as (select *, 1 / (share + 0.3) as a, 1 / (share + 0.02) as b, 1 / (share + 0.01) as c from ranks),
    usual as (select peers, avg(a) as usual_a, avg(b) as usual_b, avg(c) as usual_c from bets group by peers),
    sittings as (
        select person, avg(a / usual_a) as a, 0.5 + avg(b / usual_b) / 2 as b, avg(c / usual_c) as c
        from bets join usual using (peers) group by person, first_time // 1800
    )
    select person, sum(ln(a)) as a, sum(ln(b)) as b, sum(ln(c)) as c from sittings group by person
"""

if __name__ == "__main__":
    log, out = (path.replace("'", "''") for path in sys.argv[1:3])
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("set enable_progress_bar = false")
    database.execute(f"""create table links as
        select "user" as person, item, min("timestamp") as first_time from '{log}' group by person, item""")
    database.execute(f"copy ({QUERY}) to '{out}' (format json)")
    if "--growth" in sys.argv:
        database.execute(f"copy ({GROWTH}) to '{out}.growth' (format json)")
