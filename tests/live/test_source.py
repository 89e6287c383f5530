"""Offsets, partitions, transactions and logins."""

import json
import os
import random
import time
from contextlib import closing

import orjson
import polars as pl
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions

from benchmarks.cases.kills import with_repeats
from benchmarks.logs import Shape, generate
from firstlight.state.errors import FirstlightError
from firstlight.stream.kafka.clients import Clients
from firstlight.stream.kafka.settings import KafkaSettings
from scripts.kafka import SASL_PASSWORD, SASL_USER, free_port, make_certificate
from tests.live.support import T0, Site, event, firstlight, replayed, until


def users(site):
    return [user for user, _, _ in site.stored()]


def numbered(count, prefix="u"):
    return [event(f"{prefix}{n}", "a") for n in range(count)]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_log_spread_over_partitions_with_repeats_scores_as_its_replay(kafka, tmp_path, workers):
    partitions, rng = 6 if kafka.broker else 4, random.Random(0)
    log = generate(Shape(30_000, 1500, 6000), planted=5)
    site = Site(kafka, tmp_path, partitions)
    site.send(with_repeats(log).to_dicts(), partition=lambda: rng.randrange(partitions))
    assert site.run(workers=workers)["events"] == 33_000
    assert site.scores() == replayed(log)
    assert sorted(site.story()) == [(f"planted-{n}", "firing") for n in range(5)]


def test_latest_means_the_first_start_even_if_nothing_was_read(site):
    site.send(numbered(3, "old"))
    assert site.run(start="latest")["events"] == 0
    site.send([event("while-down", "a")])
    site.run(start="latest")
    assert users(site) == ["while-down"]


def test_starting_from_a_time(real_site):
    for day in (1, 2, 3):
        real_site.send([event(f"day{day}", "a")], timestamp=(1_704_067_200 + (day - 1) * 86_400) * 1000)
    real_site.run(start="2024-01-02")
    assert users(real_site) == ["day2", "day3"]


def test_checkpointed_offsets_show_in_the_consumer_group(site):
    site.send(numbered(5), partition=1)
    site.run(group=site.topic)
    consumer = Consumer({"bootstrap.servers": site.kafka.address, "group.id": site.topic})
    assert [each.offset for each in consumer.committed([TopicPartition(site.topic, n) for n in (0, 1)], 30)] == [0, 5]
    consumer.close()


def test_new_partitions_are_read_from_their_beginning(real_site):
    def grow(total):
        admin = real_site.kafka.broker.admin()
        admin.create_partitions([NewPartitions(real_site.topic, total)])[real_site.topic].result()
        until(lambda: len(admin.list_topics(real_site.topic, 30).topics[real_site.topic].partitions) == total)
        real_site.send([event(f"in{total - 1}", "a")], partition=total - 1)

    with real_site.running(start="latest") as status:
        grow(3)
        until(lambda: status.accepted)
    grow(4)
    real_site.run(start="latest")
    assert users(real_site) == ["in2", "in3"]


def test_only_committed_transactions_count_and_an_open_one_shows_as_lag(real_site, caplog):
    producer = real_site.kafka.producer(**{"transactional.id": real_site.topic})
    producer.init_transactions(60)
    for user, end in (("kept", producer.commit_transaction), ("aborted", producer.abort_transaction), ("open", None)):
        producer.begin_transaction()
        producer.produce(real_site.topic, orjson.dumps(event(user, "a")), partition=0)
        producer.flush(30)
        if end:
            end(30)
    with real_site.running(stall_after=0.1) as status:
        until(lambda: "wait behind a transaction open at offset 4" in caplog.text)
        assert status.summary()["lag"] == 1
    assert users(real_site) == ["kept"]
    producer.commit_transaction(30)
    with real_site.running() as status:
        until(lambda: status.accepted and status.summary()["lag"] == 0)
    assert users(real_site) == ["kept", "open"]


def drop_before(site, offset):
    admin = site.kafka.broker.admin()
    for answer in admin.delete_records([TopicPartition(site.topic, 0, offset)]).values():
        answer.result()


def test_an_offset_lost_to_retention_stops_the_run_and_names_the_gap(real_site):
    real_site.send(numbered(50))
    real_site.run()
    real_site.send(numbered(30, "v"))
    drop_before(real_site, 75)
    with pytest.raises(FirstlightError, match=r"\[0\] has lost offsets 50 to 74.*--accept-gaps"):
        real_site.run()
    assert real_site.run(accept_gaps=True)["events"] == 55


@pytest.mark.parametrize("accept_gaps", [False, True])
def test_an_offset_lost_while_running(real_site, accept_gaps):
    real_site.send(numbered(30))
    overtaken = {"prepare": lambda _: drop_before(real_site, 20), "accept_gaps": accept_gaps}
    if accept_gaps:
        with real_site.running(**overtaken) as status:
            assert status.accepted == 10
    else:
        with pytest.raises(FirstlightError, match="lost offsets 0 to 19"), real_site.running(**overtaken):
            pass


def test_a_topic_made_anew_is_not_taken_for_the_old_one(real_site):
    real_site.send(numbered(2))
    real_site.run()
    broker = real_site.kafka.broker
    admin = broker.admin()
    admin.delete_topics([real_site.topic])[real_site.topic].result()
    until(lambda: real_site.topic not in admin.list_topics(timeout=30).topics)
    broker.create_topic(real_site.topic, 2)
    real_site.send(numbered(5, "v"))
    with pytest.raises(FirstlightError, match="made anew"):
        real_site.run()
    assert real_site.run(accept_gaps=True)["events"] == 7


def test_sasl_with_the_password_from_the_environment(real_site, monkeypatch, caplog, tmp_path):
    real_site.send(numbered(3))
    login = {
        "brokers": real_site.kafka.broker.sasl_address,
        "kafka": {"security.protocol": "SASL_PLAINTEXT", "sasl": {"username": SASL_USER}, "debug": "conf,security"},
        "kafka_option": ["sasl.mechanism=PLAIN"],
    }
    monkeypatch.setenv("FIRSTLIGHT_KAFKA_SASL_PASSWORD", "not-the-password")
    with pytest.raises(FirstlightError, match="Authentication failed") as refusal:
        real_site.run(**login, broker_timeout=2)
    monkeypatch.setenv("FIRSTLIGHT_KAFKA_SASL_PASSWORD", SASL_PASSWORD)
    assert real_site.run(**login)["events"] == 3
    files = [file.read_bytes().decode(errors="ignore") for file in tmp_path.rglob("*") if file.is_file()]
    shown = "".join([str(refusal.value), caplog.text, *files])
    assert "librdkafka" in shown
    assert SASL_PASSWORD not in shown
    assert "not-the-password" not in shown


def test_a_secret_that_librdkafka_would_echo_is_masked(monkeypatch):
    monkeypatch.setenv("FIRSTLIGHT_KAFKA_SASL_PASSWORD", "hunter2")
    settings = KafkaSettings(brokers=f"127.0.0.1:{free_port()}", kafka_option=("security.protocol=hunter2",))
    with pytest.raises(FirstlightError, match=r'Invalid value "\*\*\*"'):
        Clients(settings).consumer()
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kafka_option": ["auto.offset.reset=latest"]}, "sets the Kafka setting auto.offset.reset itself"),
        ({"kafka_option": ["no.such.thing=1"]}, "No such configuration property"),
        ({"kafka_option": ["bare"]}, "NAME=VALUE"),
        ({"kafka_option": ["security.protocol=SASL_SSL", "sasl.mechanism=OAUTHBEARER"]}, "needs a source of tokens"),
        ({"start": "yesterday"}, "--start"),
        ({"reread_from": "7d"}, "--reread-from"),
        ({"topic": []}, "--topic"),
        ({"topic": ["same"], "alerts_topic": "same"}, "would be read as events"),
    ],
)
def test_settings_that_cannot_work_are_refused(site, settings, message):
    with pytest.raises(FirstlightError, match=message):
        site.run(**settings)


def test_mutual_tls(real_site, tmp_path):
    broker = real_site.kafka.broker
    if not broker.tls_address:
        pytest.skip("the certificates need openssl")
    real_site.send(numbered(3))
    make_certificate(tmp_path, "stranger")

    def run(client, authority=broker.folder / "broker.crt", **settings):
        files = {"ca": authority} | ({"certificate": f"{client}.crt", "key": f"{client}.key"} if client else {})
        options = {"security.protocol": "SSL"} | {f"ssl.{name}.location": str(path) for name, path in files.items()}
        return real_site.run(brokers=broker.tls_address, kafka=options, **settings)

    with pytest.raises(FirstlightError, match="no answer from Kafka"):
        run(None, broker_timeout=1)
    with pytest.raises(FirstlightError, match="certificate verify failed"):
        run(broker.folder / "client", tmp_path / "stranger.crt", broker_timeout=2)
    assert run(broker.folder / "client")["events"] == 3


def test_variables_that_kubernetes_sets_are_not_settings_and_a_misspelt_one_is_named(site, monkeypatch):
    links = "SERVICE_HOST SERVICE_PORT SERVICE_PORT_TCP_CLIENTS PORT PORT_9092_TCP PORT_9092_TCP_ADDR"
    for name in links.split():
        monkeypatch.setenv(f"FIRSTLIGHT_KAFKA_{name}", "9092")
        monkeypatch.setenv(f"FIRSTLIGHT_KAFKA_BOOTSTRAP_{name}", "9092")
    site.send(numbered(3))
    assert site.run()["events"] == 3
    monkeypatch.setenv("FIRSTLIGHT_KAFKA_SASL_USERNAM", "me")
    with pytest.raises(FirstlightError, match="from FIRSTLIGHT_KAFKA_SASL_USERNAM"):
        site.run()


def test_a_consumer_group_that_is_in_use_is_named(real_site, caplog):
    other = Consumer({"bootstrap.servers": real_site.kafka.address, "group.id": real_site.topic})
    with closing(other):
        with real_site.running():
            other.subscribe([real_site.topic])
            until(lambda: other.poll(0.05) or other.assignment())
            real_site.send(numbered(3))
            until(lambda: "is in use by another program" in caplog.text)
        with pytest.raises(FirstlightError, match="is in use by another program.*--group"):
            real_site.run()


def test_a_run_leaves_no_thread_watching_the_brokers(site):
    with site.running() as status:
        assert status.intake.watch._thread.is_alive()
    assert not status.intake.watch._thread.is_alive()


def test_a_broker_that_is_not_there_is_named(site):
    with pytest.raises(FirstlightError, match=r"no answer from Kafka at 127.0.0.1.*refused"):
        site.run(brokers=f"127.0.0.1:{free_port()}", broker_timeout=0.5)


def test_a_misspelt_topic_is_named_and_not_created(real_site):
    with pytest.raises(FirstlightError, match=r"'evnets'.*no such topic"):
        real_site.run(topic=["evnets"])
    assert "evnets" not in real_site.kafka.broker.admin().list_topics(timeout=30).topics


def test_replay_takes_a_range_of_a_topic(real_site, tmp_path):
    for day in range(4):
        values = [event(f"day{day}", "a", type="like"), b"junk"]
        real_site.send(values, partition=day % 2, timestamp=(1_704_067_200 + day * 86_400) * 1000)
    topic = ["--brokers", real_site.kafka.address, "--topic", real_site.topic, "--out", real_site.out]
    result = firstlight("replay", *topic, "--topic-from", "2024-01-02", "--topic-to", "2024-01-04")
    assert result.exit_code == 0, result.output
    assert [user for user, *_ in real_site.scores()] == ["day1", "day2"]
    assert pl.read_ndjson(real_site.out / "rejected.jsonl").height == 2
    assert json.loads((real_site.out / "summary.json").read_text())["event_types"]["like"]["records"] == 2
    assert "no usable events in that range" in firstlight("replay", *topic, "--topic-from", "2025-01-01").output


def test_a_range_goes_by_each_records_time_and_not_by_offset(real_site):
    for day in (0, 60, 1, 2, 3):
        real_site.send([event(f"day{day}", "a")], timestamp=(1_704_067_200 + day * 86_400) * 1000)
    topic = ["--brokers", real_site.kafka.address, "--topic", real_site.topic, "--out", real_site.out]
    for cut, expected in (("--topic-to", ["day0", "day1", "day2", "day3"]), ("--topic-from", ["day60"])):
        assert firstlight("replay", *topic, cut, "2024-02-01").exit_code == 0
        assert [user for user, *_ in real_site.scores()] == expected


def test_publish_carries_removals_and_a_run_says_how_it_took_each_type(site, tmp_path, caplog):
    log = [event("u", "a", type="star"), event("v", "a", type="star"), event("u", "a", T0 + 1, type="regret")]
    pl.DataFrame(log).write_csv(tmp_path / "log.csv")
    topic = ["--brokers", site.kafka.address, "--topic", site.topic]
    assert "regret" in firstlight("publish", tmp_path / "log.csv", *topic, "--remove-type", "regret").output
    site.run()
    assert [user for user, links, *_ in site.scores() if links] == ["v"]
    assert "Event types that withdraw links: unlike (1)" in caplog.text


def test_a_removal_type_may_be_named_later_but_not_taken_back(site, caplog):
    site.send([event("u", "a", type="like"), event("v", "a", type="like")])
    site.run()
    site.send([event("u", "a", T0 + 1, type="delete")])
    with pytest.raises(FirstlightError, match="--remove-type 'delete'"):
        site.run()
    site.run(remove_type="delete")
    assert [user for user, links, *_ in site.scores() if links] == ["v"]
    assert "--remove-type has changed for delete" in caplog.text
    with pytest.raises(FirstlightError, match=r"^--remove-type had delete"):
        site.run()


def test_publish_sends_a_log_in_time_order_at_a_rate(site, tmp_path):
    lines = [f'007,"café ""x""",{T0 - n}.25,4.5' for n in range(100)]
    log = tmp_path / "log.csv"
    log.write_text(os.linesep.join(["user,item,timestamp,rating", *lines, ",a,1,1"]), encoding="utf-8")
    began = time.monotonic()
    result = firstlight("publish", log, "--brokers", site.kafka.address, "--topic", site.topic, "--rate", 100)
    assert time.monotonic() - began >= 0.99
    assert "Sent 100 events" in result.output
    assert "Not sent: 1, first at line 102" in result.output
    messages = sorted(site.kafka.read(site.topic), key=lambda message: message.value())
    for partition in {message.partition() for message in messages}:
        offsets = [message.offset() for message in messages if message.partition() == partition]
        assert offsets == sorted(offsets)
    assert len({message.key() for message in messages}) == 100
    first = {"user": "007", "item": 'café "x"', "timestamp": "2020-09-13T12:25:01.250Z", "rating": 4.5}
    assert orjson.loads(messages[0].value()) == first
    site.run()
    assert site.stored() == [("007", 'café "x"', (T0 - n) * 10**9 + 250_000_000) for n in reversed(range(100))]
