"""The sections of settings that commands share. Light to import, for the sake of `--help`."""

from ..operators.catalog.settings import CatalogSettings
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.kafka.settings import KafkaSettings, RangeSettings
from ..stream.runtime.settings import TickSettings, WorkerSettings

ENGINE = (ScoringSettings, CatalogSettings, PerceptiveSettings, RisingSettings, WorkerSettings)
REPLAY = (ReadSettings, TickSettings, *ENGINE, KafkaSettings, RangeSettings, RecordSettings)
