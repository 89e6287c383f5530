"""The batch baseline: DuckDB computing each user's links and discoveries once, for the end of the log.

python benchmarks/baseline.py LOG OUT.jsonl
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

if __name__ == "__main__":
    log, out = (path.replace("'", "''") for path in sys.argv[1:])
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("set enable_progress_bar = false")
    database.execute(f"""create table links as
        select "user" as person, item, min("timestamp") as first_time from '{log}' group by person, item""")
    database.execute(f"copy ({QUERY}) to '{out}' (format json)")
