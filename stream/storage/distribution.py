"""Finds the shares of a state folder among the processes, and gives each process one: share K to process K."""

import logging
import secrets
from collections.abc import Callable, Mapping, Sequence

from ...state.errors import FirstlightError
from ..runtime.services import Service, results
from .folder import StateFolder
from .manifest import Manifest, Segment
from .shares import FOLDER, Found, Shares

_log = logging.getLogger(__name__)

_Survey = dict[int, Found]


class SharesElsewhere(FirstlightError):
    """Some of the stored events are on other machines."""


def distribute(folder: StateFolder, processes: Sequence[Service[Shares]], should_stop: Callable[[], bool]) -> None:
    """Refuses a lost or stale share before any file is touched. Each move is a commit, so it may stop at any point."""
    surveys = results(process.call(Shares.survey) for process in processes)
    _refuse_strangers(folder, surveys)
    surveys = [_belonging(survey, folder.manifest) for survey in surveys]
    holders = _holders(folder.manifest, surveys)
    if len(processes) > 1 and not folder.manifest.id:
        folder.amend(id=secrets.token_hex(8))
    results(process.call(Shares.claim, share, folder.stamp) for share, process in enumerate(processes) if share)
    folder.use_shares(dict(enumerate(processes)))

    if moves := _moves(folder.manifest, holders, len(processes)):
        _log.info("Moving %s stored events between shares", f"{sum(segment.events for segment in moves):,}")
    for segment, share in moves.items():
        if should_stop():
            return
        folder.move_segment(segment, processes[holders[segment]], share)
    if folder.manifest.processes != len(processes):
        folder.amend(processes=len(processes))
    for process, survey in zip(processes, surveys, strict=True):
        for share in survey:  # what is left in a copy of another process's share must not outlive an erasure
            named = {segment.name for segment in folder.manifest.of_share(share)}
            is_retired = share >= len(processes)
            (process.call(Shares.remove, share) if is_retired else process.call(Shares.prune, share, named)).result()


def use_shares_at_hand(folder: StateFolder) -> None:
    """For a command that works on all the shares by itself. Raises `SharesElsewhere` if it cannot."""
    stored, survey = folder.manifest, folder.shares.served.survey()
    _refuse_strangers(folder, [survey])
    survey = _belonging(survey, stored)
    shares = sorted({*range(stored.processes), *(segment.share for segment in stored.segments)})
    if absent := [f"{FOLDER}/{share}" for share in shares[1:] if share not in survey]:
        raise SharesElsewhere(f"{folder.path} is a cluster's, and its other processes have {', '.join(absent)}")
    _holders(stored, [survey])
    for share in shares[1:]:
        folder.shares.served.claim(share, folder.stamp)
    folder.use_shares(dict.fromkeys(shares, folder.shares))


def _belonging(survey: _Survey, stored: Manifest) -> _Survey:
    return {share: found for share, found in survey.items() if found.stamp and found.stamp.id == stored.id}


def _refuse_strangers(folder: StateFolder, surveys: Sequence[_Survey]) -> None:
    """Using a share deletes the segments that the manifest does not name, so that must be its own, and the newest."""
    stored = folder.manifest
    for process, survey in enumerate(surveys):
        ours = _belonging(survey, stored)
        if process in survey and process not in ours and survey[process].sizes:
            raise FirstlightError(
                f"share {process} ({survey[process].path} of process {process}) does not belong to {folder.path} of "
                "process 0. Give each process the --state that it had, or all of them empty ones"
            )
        for share, found in ours.items():
            if found.stamp and found.stamp.next_file > stored.next_file:
                raise FirstlightError(
                    f"{folder.path} of process 0 is stale: share {share} ({found.path} of process {process}) has a "
                    "later checkpoint. Put back the folders of all processes from one backup"
                )


def _holders(stored: Manifest, surveys: Sequence[_Survey]) -> dict[Segment, int]:
    """For each segment a process that has it: its share's own, if that does."""
    holders = dict.fromkeys(stored.of_share(0), 0)
    for share in sorted({segment.share for segment in stored.segments} - {0}):
        own = stored.of_share(share)
        copies = {process: survey[share] for process, survey in enumerate(surveys) if share in survey}
        if not copies:
            raise FirstlightError(
                f"share {share} is lost: no process has {FOLDER}/{share} in its --state, and "
                f"{sum(segment.events for segment in own):,} stored events are there. Copy it from the former process "
                f"{share} into the folder of any process, or put back all folders from one backup"
            )
        for segment in own:
            having = [process for process, found in copies.items() if found.sizes.get(segment.name) == segment.size]
            if not having:
                process = share if share in copies else min(copies)
                raise FirstlightError(
                    f"share {share} ({copies[process].path} of process {process}) is stale or damaged: it lacks "
                    f"{segment.name} of the last checkpoint. Put back the folders of all processes from one backup"
                )
            holders[segment] = share if share in having else having[0]
    return holders


def _moves(stored: Manifest, holders: Mapping[Segment, int], processes: int) -> dict[Segment, int]:
    """The new share of each segment that is with the wrong process, and of enough others to even out a new size."""
    most = stored.events / processes if processes != stored.processes else stored.events
    loads, homeless, moves = [0] * processes, [], {}
    for segment in stored.segments:
        if holders[segment] == segment.share and loads[segment.share] + segment.events / 2 <= most:
            loads[segment.share] += segment.events
        else:
            homeless.append(segment)
    for segment in sorted(homeless, key=lambda segment: -segment.events):
        share = loads.index(min(loads))
        loads[share] += segment.events
        if not share == segment.share == holders[segment]:
            moves[segment] = share
    return moves
