import asyncio
import json
import threading
from datetime import date

import duckdb
import openpyxl
import pytest

from forethought.errors import NeedsApproval, ToolError, ToolRefused
from forethought.tools.builtin.tables import describe_table

CLEAN = "zip,country,price,day\n01234,NA,1.5,2024-01-31\n99999,NL,NA,2024-02-01\n"
ROWS = [
    {"zip": "01234", "country": "NA", "price": 1.5, "day": "2024-01-31"},
    {"zip": "99999", "country": "NL", "price": None, "day": "2024-02-01"},
]
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "comments": '# Prices, "net, by zip, and, day\n#\n' + CLEAN.replace("\n9", "\n# checked, twice\n9"),
    "many comments": "# a; b; c\n" * 150 + CLEAN,
    "wide title": "Prices,,,2024-03-01\n" + CLEAN,
    "groups above the names": "Place,,Sale,\n" + CLEAN,
    "repeated header": CLEAN.replace("\n9", "\nzip,country,price,day\n9"),
    "tabs": CLEAN.replace(",", "\t"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Prices, by zip\n\n" + CLEAN,
    "padded title": "Prices,,,\n" + CLEAN,
    "margins": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "footer": CLEAN + "Total,,1.5,\n\nSource: our shop\n",
    "named months": CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", "1 February 2024"),
    "local dates": CLEAN.replace("2024-01-31", "31.01.2024").replace("2024-02-01", "01.02.2024"),
}


@pytest.fixture
def select(call):
    async def select(path, sql="SELECT * FROM data", **more):
        return (await call("query_table", path=path, sql=sql, **more))["rows"]

    return select


@pytest.mark.parametrize("form", SAVED)
async def test_a_file_as_people_save_it_gives_the_clean_result(select, write, form):
    write("Prices [1].CSV", SAVED[form])
    assert await select("Prices [1].CSV") == ROWS


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("t.csv", "a,b\n1,2\n3,4,5\n6,7\n", "line 3: the row has 3 cells"),
        ("t.csv", 'a,b\n1,"2\n3,4\n', "line 2: .*quote"),
        ("t.csv", b"\x89PNG\r\n\0\0\0", "save it as UTF-8"),
        ("t.json", '[{"a": 1} {"a": 2}]', "Expecting ','.* line 1 column 11"),
        ("t.json", '[{"a": 1},', "cannot be read as JSON"),
        ("t.json", "[]", "is empty"),
        ("t.csv", "", "is empty"),
        ("t.xlsx", "a,b", "cannot be read as a spreadsheet"),
        ("t.json", "{broken", r"t\.json cannot be read"),
        ("t.pdf", "a,b", "not a table"),
    ],
)
async def test_a_file_that_cannot_be_read_gets_its_cause(select, write, path, content, message):
    write(path, content)
    with pytest.raises(ToolError, match=message):
        await select(path)


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        ("#,name\n1,a\n", ["#", "name"], 1),
        ("#id,name\nx,a\n", ["#id", "name"], 1),
        ("# of items,name\n4,a\n", ["# of items", "name"], 1),
        (",a,b\nx,y,z\np,q,r\n", ["column1", "a", "b"], 2),
        (",a\nx,1\ny,5\n", ["column1", "a"], 2),
        ("name,score\nAnn,absent\nBob,4\nCy,9\n", ["name", "score"], 3),
        ("tag,n\n#fff,1\n# one,5\n", ["tag", "n"], 2),
        ("Report,Sales\nExported,2024-01-31\n\nregion,amount\nNorth,1\nSouth,5\n", ["region", "amount"], 2),
        (",Q1,,Q2,\nshop,in,out,in,out\nA,1,2,3,4\nB,5,6,7,9\n", ["shop", "Q1 in", "Q1 out", "Q2 in", "Q2 out"], 2),
        ("Staff,,Printed 2024-01-31\nname,role,city\nAnn,cook,Oslo\nBob,host,Rome\n", ["name", "role", "city"], 2),
        ("name,city\nAnn,Oslo\nBob\n", ["name", "city"], 2),
        ("a,b\n", ["a", "b"], 0),
        ("line,rowid,c0\n7,8,9\n", ["line", "rowid", "c0"], 1),
    ],
)
async def test_the_header_is_found(call, write, content, names, count):
    write("t.csv", content)
    result = await call("query_table", path="t.csv", sql="FROM data")
    assert [column["name"] for column in result["columns"]] == names and len(result["rows"]) == count


@pytest.mark.parametrize(
    ("first", "second", "values", "note"),
    [
        ("a,b\n1,x\n", "B,A\ny,2.5\n", [1, 2.5], None),
        ("a,b\n1,x\n", "a,b\n,y\n", [1, None], None),
        ("a\n25/04/2024\n", "a\n04/26/2024\n", ["2024-04-25", "2024-04-26"], None),
        ("a\n1.50\n", "a\nn/k\n", ["1.50", "n/k"], "DOUBLE in 1.csv"),
        ("a\ntrue\n", "a\n5\n", ["true", "5"], "BOOLEAN in 1.csv"),
        ("a\n9007199254740993\n", "a\n0.5\n", ["9007199254740993", "0.5"], "BIGINT in 1.csv"),
        ("a\n1\n", "b\n2\n", [1, None], "is missing from 2.csv"),
    ],
)
async def test_files_of_a_glob_are_read_alone_and_lose_nothing_together(read, write, first, second, values, note):
    write("1.csv", first)
    write("2.csv", second)
    assert await read("*.csv", "a", note) == values


async def test_many_files_with_one_cause_share_a_note(call, write):
    for number in range(12):
        write(f"{number:02}.csv", f"a,b\nx,{number + 5}\ny,1\nTotal,{number + 6}\n")
    write("z.csv", "a,b\nx,?\ny,1\n")
    totals, sign = (await call("query_table", path="*.csv"))["notes"]
    assert "Likewise in 01.csv, 02.csv, 03.csv and 8 more" in totals and sign.startswith('z.csv, column "b"')


@pytest.mark.parametrize(
    ("sql", "value", "note"),
    [
        ("0.10::DECIMAL(4, 2)", 0.1, None),
        ("12345678901234567890123::DECIMAL(38, 0)", 12345678901234567890123, None),
        ("12345678901234567890123::HUGEINT", 12345678901234567890123, None),
        ("[1234567890123456.789]", ["1234567890123456.789"], "too many digits"),
        ("'2024-01-31 10:00:00.123456789'::TIMESTAMP_NS", "2024-01-31 10:00:00.123456789", None),
        ("'inf'::DOUBLE", None, "infinite"),
    ],
)
async def test_a_result_loses_no_digit_on_its_way_out(read, write, sql, value, note):
    write("t.csv", "a\n1\n")
    assert await read("t.csv", sql, note) == [value]


async def test_a_workbook_is_read_by_sheet(call, select, workspace):
    book = openpyxl.Workbook()
    rows = [["01234", "NA", 1.5, date(2024, 1, 31)], ["99999", "NL", None, date(2024, 2, 1)]]
    for row in [["Prices"], [], list(ROWS[0]), *rows]:
        book.active.append(row)
    stock = book.create_sheet("Stock")
    for row in (["count"], [3]):
        stock.append(row)
    book.save(workspace / "shop.xlsx")
    result = await call("query_table", path="shop.xlsx")
    assert result["rows"] == ROWS and "Stock" in result["notes"][0]
    assert await select("shop.xlsx#Stock") == [{"count": 3}]


async def test_files_of_several_formats_are_joined(select, write, workspace):
    write("orders/1.csv", "id,item\n1,tea\n")
    write("orders/2.csv", "item;id\njam;2\n")
    write("orders/credentials.csv", "id,item\n1,secret\n")
    write("prices.json", '\ufeff[{"id": 1, "price": 2.5}, {"id": 2, "price": 4}]')
    write("tags.jsonl", '{"id": 1, "tags": ["a"]}\n{"id": 2, "tags": []}\n')
    duckdb.connect().sql("SELECT range AS id, range * 10 AS stock FROM range(3)").to_parquet(f"{workspace}/s.parquet")
    tables = {"p": "prices.json", "tags": "tags.jsonl", "stock": "s.parquet"}
    sql = "SELECT item, price * stock AS worth, tags FROM data JOIN prices USING (id) JOIN tags USING (id) "
    rows = await select("orders/*.csv", sql + "JOIN stock USING (id) ORDER BY id;", tables=tables)
    assert rows == [{"item": "tea", "worth": 25, "tags": ["a"]}, {"item": "jam", "worth": 80, "tags": []}]


async def test_every_kind_of_value_becomes_json(select, write):
    write("t.csv", CLEAN)
    (row,) = await select("t.csv", "SELECT 1.5 a, 2 a, 'nan'::DOUBLE b, now() c, INTERVAL 2 DAY d, [0.5] e")
    assert isinstance(row.pop("c"), str)
    assert list(row.values()) == [1.5, 2, None, "2 days", [0.5]]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT * FROM read_csv('{workspace}/other.csv')", "cannot open files"),
        ("SELECT * FROM '{workspace}/other.csv'", "cannot open files"),
        ("SELECT * FROM glob('{workspace}/*')", "cannot open files"),
        ("COPY data TO '{workspace}/out.csv'", "exactly one SELECT"),
        ("SELECT 1; SELECT 2", "exactly one SELECT"),
        ("SELECT cost FROM data", "zip VARCHAR, country VARCHAR, price DOUBLE, day DATE"),
        ("SELECT * FROM range(1000000000)", "add a LIMIT"),
    ],
)
async def test_sql_is_one_select_over_the_named_files(call, write, workspace, sql, message):
    write("t.csv", CLEAN)
    write("other.csv", CLEAN)
    with pytest.raises(ToolError, match=message):
        await call("query_table", {"result_bytes": 1000}, path="t.csv", sql=sql.format(workspace=workspace))


async def test_tables_obey_the_workspace(select, write, context):
    write("credentials.csv", CLEAN)
    with pytest.raises(ToolRefused):
        await select("../*.csv")
    with pytest.raises(NeedsApproval):
        await select("credentials.csv")
    with pytest.raises(ToolError, match="secrets"):
        describe_table(context.workspace, "credentials.csv")


async def test_cancelling_interrupts_the_query(select, write):
    write("t.csv", CLEAN)
    before = set(threading.enumerate())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(select("t.csv", "SELECT sum(hash(range)) FROM range(1000000000000)"), 0.7)
    for thread in set(threading.enumerate()) - before:
        thread.join(20)
        assert not thread.is_alive()


async def test_the_penguins_are_described_and_averaged(select, write, context, penguins):
    write("penguins.csv", penguins.read_bytes())
    sql = "SELECT round(avg(body_mass_g)) AS mass, count(sex) AS sexed FROM penguins"
    assert await select("penguins.csv", sql) == [{"mass": 4202, "sexed": 333}]
    description, _ = describe_table(context.workspace, "penguins.csv")
    assert "344 rows" in description and "body_mass_g BIGINT" in description and description.count("Adelie") == 3


async def test_a_file_that_a_glob_leaves_out_is_named(call, write):
    for name in ("a.csv", "secrets.csv", "\udcff.csv"):
        write(name, "n\n1\n")
    result = await call("query_table", path="*.csv", sql="SELECT sum(n) AS n FROM data")
    assert result["rows"] == [{"n": 1}]
    assert "is not UTF-8: \\xff.csv" in result["notes"][0] and "secrets: secrets.csv" in result["notes"][1]


async def test_a_statement_with_no_header_loses_no_row(read, write):
    write("t.csv", "01/15/2024,-45.20,Fuel\n01/16/2024,-5.00,Cafe\n")
    assert await read("t.csv", "column2", "has no header") == [-45.2, -5]


async def test_a_table_of_two_columns_is_not_skipped_as_details(call, write):
    write("t.csv", "name,n\na,1\nb,5\n\nx,y,z\np,1,2\n")
    with pytest.raises(ToolError, match="line 5: the row has 3 cells"):
        await call("query_table", path="t.csv")


async def test_a_dated_title_as_wide_as_the_table_is_no_header(read, write):
    write("t.csv", "Generated,2024-01-31\nname,day\na,2024-01-01\nb,2024-01-02\n")
    assert await read("t.csv", "name", "took line 2 as the header") == ["a", "b"]


async def test_dates_may_head_columns_of_numbers(read, write):
    write("t.csv", "item,2024-01-01,2024-02-01\na,1,2\nb,5,9\n")
    assert await read("t.csv", '"2024-02-01"') == [2, 9]


async def test_details_may_outnumber_the_rows_below_them(read, write):
    details = "Konto:;DE12;\n\nVon:;01.01.2024;\nBis:;31.01.2024;\nStand:;5,00 EUR;\n\n"
    write("t.csv", details + "Tag;Text;Betrag;\n15.01.2024;Markt;-23,45;\n")
    assert await read("t.csv", "Betrag", "took line 7 as the header") == [-23.45]


async def test_a_file_whose_column_is_all_missing_leaves_a_glob_its_numbers(read, write):
    write("a.csv", "n,v\na,1\n")
    write("b.csv", "n,v\nb,NA\n")
    assert await read("*.csv", "v", "is read as null") == [1, None]


async def test_a_key_that_comes_late_is_null_in_the_records_before(call, write):
    records = [{}, {"a": 'x\n"y"'}, {"b": 2, "a": "z"}]
    write("t.json", json.dumps(records))
    assert (await call("query_table", path="t.json"))["rows"] == [{"a": None, "b": None} | each for each in records]


VERSIONS = "name,ver\na,3.1\nb,3.10\nc,3.11\n"


@pytest.mark.parametrize(
    ("sql", "is_noted"),
    [
        ("SELECT count(*), min(name) FROM data", False),
        ("SELECT name FROM data ORDER BY VER", True),
        ("FROM data", True),
        ("SELECT #2 FROM data", True),
        ("SELECT d FROM data d", True),
        ("SELECT y FROM data d(x, y)", True),
        ("SELECT max(COLUMNS('v.*')) FROM data", True),
        ("SELECT count(*) FROM data a NATURAL JOIN data b", True),
        ("SUMMARIZE data", True),
    ],
)
async def test_a_column_s_note_is_left_out_only_if_the_query_cannot_read_it(call, write, sql, is_noted):
    write("t.csv", VERSIONS)
    assert ("notes" in await call("query_table", path="t.csv", sql=sql)) == is_noted


@pytest.mark.parametrize("test", ["ver = 3.1", "ver = 3", "3.1 <> data.ver", "ver IN (3.1, 3.9)"])
async def test_text_is_not_rounded_to_match_a_number(call, read, write, test):
    write("t.csv", VERSIONS)
    with pytest.raises(ToolError, match='"ver" is text'):
        await call("query_table", path="t.csv", sql=f"SELECT name FROM data WHERE {test}")
    assert await read("t.csv", "ver = '3.1'", "may be a version") == [True, False, False]


async def test_a_code_of_digits_may_be_matched_with_a_number(read, write):
    write("t.csv", "zip\n02134\n90210\n")
    assert await read("t.csv", "zip = 90210") == [False, True]


async def test_a_column_s_name_selected_as_text_is_pointed_out(read, write):
    write("t.csv", "name,n\na,1\n")
    assert await read("t.csv", "'name'", "not the column") == ["name"]
    assert await read("t.csv", "'name' AS label, name") == ["a"]
