from tests.live.broker import kafka, real_kafka  # noqa: F401
