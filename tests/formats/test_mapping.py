import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.settings import ReadSettings
from tests.formats.support import SECOND, T, read


@pytest.mark.parametrize(
    "header",
    [
        "userId,movieId,timestamp",
        "user_id,product_id,ts",
        "CustomerID,StockCode,InvoiceDate",
        "USER ID,Item Id,created_at",
        "reviewerID,asin,unixReviewTime",
        "visitorid,itemid,event_time",
        "user_id:token,item_id:token,timestamp:float",
        "username,url,Time (UTC)",
    ],
)
def test_usual_names_need_no_flags(saved, header):
    result = read(saved(f"id,{header},title,updated_at\n1,u,i,{T},t,0\n"))
    assert result.events == [("u", "i", T * SECOND)]
    assert result.mapping == "user = {}, item = {}, time = {} (Unix time in s)".format(*header.split(","))


@pytest.mark.parametrize(
    ("header", "settings", "message"),
    [
        ("user_id,customer_id,item,ts", {}, "'user_id' or 'customer_id'; choose with --user"),
        ("user,item,ts,created_at", {}, "'ts' or 'created_at'; choose with --time"),
        ("user,user,item,ts", {}, "2 columns are named 'user'"),
        ("user,thing,ts", {}, "no item among 'user', 'thing', 'ts'; name it with --item"),
        ("user,item,ts", {"user": "who"}, "--user: there is no 'who'"),
        ("user,item,ts", {"ratings": True}, "--rating"),
        ("user,item,ts", {"event_type": ("star",)}, "--event-field"),
        ("user,item,ts", {"user": "item", "item": "item"}, "both the user and the item"),
    ],
)
def test_doubt_names_the_columns_and_the_flag(saved, header, settings, message):
    with pytest.raises(FirstlightError, match=message):
        read(saved(f"{header}\n"), **settings)


def test_a_flag_chooses_in_any_letter_case(saved):
    assert read(saved(f"user_id,Customer,item,ts\na,b,x,{T}\n"), user="customer").users == ["b"]


@pytest.mark.parametrize("types", [("purchase", "star"), ("purchase,star",)])
def test_other_event_types_are_left_out_and_not_judged(saved, types):
    path = saved(f"user,item,ts,event_type\na,x,{T},purchase\nb,x,{T},view\nc,,,login\nd,x,{T},star\ne,x,{T},\n\n")
    result = read(path, event_type=types)
    assert (result.users, result.filtered, result.rejects) == (["a", "d"], 2, {6: "no event type"})
    with pytest.raises(FirstlightError, match="events of type buy"):
        read(path, event_type=("buy",))


@pytest.mark.parametrize(
    "settings",
    [
        {"time_unit": "s", "time_format": "%s"},
        {"time_format": "dd/mm/yyyy"},
        {"encoding": "zip"},
        {"event_type": ("a",), "remove_type": ("A",)},
    ],
)
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(FirstlightError):
        ReadSettings(**settings)
