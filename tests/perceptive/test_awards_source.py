import time
from contextlib import closing

import pytest

from firstlight import FirstlightError
from firstlight.operators.perceptive.settings import PerceptiveSettings
from firstlight.state.links.events import DAY_NS, EARLIEST_NS
from firstlight.stream.awards.source import awards_source
from firstlight.stream.formats.settings import ReadSettings
from firstlight.stream.kafka.settings import KafkaSettings


def listed(awards):
    return dict(zip(awards.item.to_list(), awards.time_ns.tolist(), strict=True))


def test_the_file_and_the_whole_topic_come_first_and_later_records_follow(kafka, tmp_path, caplog):
    (tmp_path / "awards.csv").write_text("item,date\nfiled,1969-12-31\n")
    topic = kafka.topic(2)
    kafka.send(topic, [{"item": "dated", "date": "1970-01-03"}, {"item": 7}, None])
    kafka.send(topic, [b"not json", {"item": "vague", "date": "soon"}, {"movie_id": "open", "date": None}], partition=1)
    settings = PerceptiveSettings(awards=str(tmp_path / "awards.csv"), awards_topic=topic)
    with closing(awards_source(settings, ReadSettings(), KafkaSettings(brokers=kafka.address), follow=True)) as source:
        assert listed(source.poll()) == {"filed": -DAY_NS, "dated": 2 * DAY_NS, "7": EARLIEST_NS, "open": EARLIEST_NS}
        assert f"{topic}[1] offset 0" in caplog.text
        assert f"{topic}[1] offset 1" in caplog.text
        assert source.poll() is None

        kafka.send(topic, [{"item": "new", "timestamp": 1_700_000_000}])
        deadline = time.monotonic() + 30
        while (awards := source.poll()) is None and time.monotonic() < deadline:
            time.sleep(0.01)
        assert listed(awards) == {"new": 1_700_000_000 * 10**9}


def test_without_awards_there_is_nothing_to_poll():
    assert awards_source(PerceptiveSettings(), ReadSettings()).poll() is None


def test_a_topic_needs_brokers():
    with pytest.raises(FirstlightError, match="--brokers"):
        awards_source(PerceptiveSettings(awards_topic="awards"), ReadSettings())
