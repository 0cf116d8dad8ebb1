"""stream: invert a sound while it is being made. `Stream._step` is the whole method.

It works in hops of a fixed length on the sound's own clock. So the rows do not depend on how the
sound was cut into pieces, or on how fast it came.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from math import ceil
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codebook_core.ear.phone_classes import PAUSE
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.ear.streaming import RunningEar
from codebook_core.errors import OptionError, warn
from codebook_core.files.audio_checks import check_limits
from codebook_core.files.streams import RowSpool, Sound, open_sound
from codebook_core.files.table_cells import write_table
from codebook_core.files.writing import guard_outputs, output_format
from codebook_core.inversion.cost import build_situation
from codebook_core.inversion.settings import DEFAULT_K
from codebook_core.inversion.streaming import PathSoFar, SpeakerSoFar
from codebook_core.options import StreamFileOptions, StreamOptions
from codebook_core.pipeline.command import command
from codebook_core.pipeline.invert import save_speakers, shape_fields
from codebook_core.pipeline.job import Job, open_job
from codebook_core.pipeline.speech import (
    calibrated_readout,
    to_observations,
    to_trajectory,
    with_ear_record,
)
from codebook_core.provenance import Provenance
from codebook_core.results import Movement
from codebook_core.sensors.prediction import calibrated_fields, calibrated_flesh
from codebook_core.speakers import SpeakerProfile, pick_profile
from codebook_core.speech.intervals import TEXT
from codebook_core.speech.observations import FRAME, Observations
from codebook_core.speech.recording import WINDOW, as_columns
from codebook_core.speech.settings import RATES
from codebook_core.speech.streaming import Frames, Tracker, overlaid
from codebook_core.synthesis import anatomy, by_speaker, merge
from codebook_core.trajectory import RecordingFile, Trajectory

HOP = 8  # frames. Each hop costs much the same, so shorter ones would take more of the processor
EDGE = ceil(WINDOW / 2 / FRAME)  # frames at either end of a sound, whose window would leave it
CONTEXT = 50  # final frames that the gestures and the velum are worked out with
AT_REST = 0.9  # s after any sound, by which the mouth has come to rest and nothing is solved
SPEECH_FRAMES = 300  # the newest frames of speech, which the speaker is estimated from
FIRST_ROUND, LONGEST_ROUND = 25, 100  # frames of sound between two rounds of estimates
LONGEST_LAG = 1.0  # s behind the sound, from which the user is told

_NO_ROWS: dict[tuple[bool, bool], Trajectory] = {}  # by whether there is an ear, and a calibration


class Stream:
    """Invert a sound while it arrives. `push` gives the frames that are newly final.

    `estimates` holds what is known so far of the speaker and the recording.
    """

    @command(StreamOptions)
    def __init__(self, rate: float, *, options: StreamOptions) -> None:
        """Get ready for a sound.

        Parameters
        ----------
        rate : float
            The samples' rate, in Hz.
        {options}

        Examples
        --------
        >>> samples, rate = vt.example()
        >>> stream = vt.Stream(rate)
        >>> len(stream.push(samples[: rate // 2]))
        38
        """
        if not isinstance(rate, int | float | np.number) or not RATES[0] <= rate <= RATES[1]:
            raise OptionError(f"`rate` must be from {RATES[0]} to {RATES[1]} Hz, not {rate!r}")
        with open_job(options) as job:
            self._start(job, float(rate), options.look_ahead)
        kind = bool(self._ear), bool(self._known.calibration)
        if kind not in _NO_ROWS:
            _NO_ROWS[kind] = self._rehearse().take(slice(0))
        provenance = Provenance(job.command, job.settings | {"look_ahead": options.look_ahead})
        rows = replace(_NO_ROWS[kind], provenance=provenance)
        rows = rows.with_settings(k=job.inversion.k or DEFAULT_K, order=job.inversion.order or 2)
        if job.ear:
            rows = with_ear_record(rows, job.ear, self._known.calibration)
        if calibration := self._known.calibration:
            rows = rows.with_metadata(placement=calibration.placement.to_settings())
        self._no_rows = Movement.of(rows)

    def _start(self, job: Job, rate: float, look_ahead: float) -> None:
        self.rate, self._job, self._codebook = rate, job, job.codebook.load()
        self._look_ahead = max(round(look_ahead / FRAME), EDGE)
        self._known = known = pick_profile(job.speakers, "") if job.speakers else SpeakerProfile()
        self._tracker = Tracker(rate, job.reading.track, known.ceiling)
        self._ear = None
        if job.ear:
            readout = calibrated_readout(job.ear, known.calibration)
            self._ear = RunningEar(job.ear.weights(), job.ear.layers(), readout)
        elif known.calibration:
            raise OptionError("a calibrated `speaker` needs the ear")
        offset = known.offset if job.ear else None  # it is from the ear's answer
        self._speaker = SpeakerSoFar(known.speaker if job.speakers else None, offset)
        self._path, self._speech, self._last_rows = PathSoFar(), Frames(), Trajectory({})
        self._tasks, self._sounding, self._next_round = deque[Callable[[], None]](), 0, FIRST_ROUND
        self._hops, self._last_final, self._is_closed = 0, EDGE - 1, False

    def _rehearse(self) -> Trajectory:
        """Run every step on a made-up syllable, so that no real sound waits for code to load."""
        twin = object.__new__(Stream)
        twin._start(self._job, 16_000, 0)
        time = np.arange(2 * twin.wanted) / twin.rate
        since_pulse = time**1.1 % 0.007
        ringing = (np.sin(2 * np.pi * hz * since_pulse) / hz for hz in (700, 1200, 2600))
        twin._tracker.expect(twin._tracker.settings.channel or 1)
        *_, last = twin._parts((100 * sum(ringing) * np.exp(-400 * since_pulse))[:, None])
        twin._speech["weight"][:] = 1  # whatever the ear made of it
        for task in twin._round():
            task()
        return last

    @property
    def estimates(self) -> SpeakerProfile:
        """What is known so far of the speaker and the recording."""
        found = SpeakerProfile(**vars(self._tracker.estimates))
        return replace(found, speaker=self._speaker.tract, offset=self._speaker.offset)

    @property
    def duration(self) -> float:
        """Of the sound so far, in s."""
        return self._tracker.duration

    @property
    def wanted(self) -> int:
        """How many more samples will make more frames final."""
        return ceil((self._hops + 1) * HOP * FRAME * self.rate - 1e-6) - self._tracker.received

    def push(self, samples: ArrayLike) -> Movement:
        """Take the next part of the sound.

        Parameters
        ----------
        samples : ArrayLike
            Any number of them, (samples,) or (samples, channels), as floats of full scale 1 or as
            integers. One that is not finite is taken as silence.

        Returns
        -------
        Movement
            The frames that are newly final, with `invert`'s columns. There may be none.
        """
        if self._is_closed:
            raise OptionError("this stream is closed: make a new one")
        columns = as_columns(samples)
        check_limits(0, channels=columns.shape[1])
        self._tracker.expect(columns.shape[1] if np.ndim(samples) == 2 or columns.size else None)
        return self._joined(self._parts(np.nan_to_num(columns, posinf=0, neginf=0)))

    def close(self) -> Movement:
        """End the sound.

        Returns
        -------
        Movement
            The frames that were still waiting for what follows them.
        """
        has_frames = self.duration > WINDOW + FRAME / 2 - 1e-9 and not self._is_closed
        self._is_closed = True
        return self._joined(self._step(self._hops * HOP + HOP) if has_frames else [])

    def _parts(self, samples: np.ndarray) -> list[Trajectory]:
        parts = []
        while len(samples):
            some, samples = np.split(samples, [self.wanted])
            self._tracker.add(some)
            if not self.wanted:
                self._hops += 1
                parts += self._step(self._hops * HOP - self._look_ahead)
        return parts

    def _joined(self, parts: list[Trajectory]) -> Movement:
        if not parts:
            return self._no_rows
        fields = {x: np.concatenate([one.fields[x] for one in parts]) for x in parts[0].fields}
        text = {x: np.concatenate([one.text[x] for one in parts]) for x in parts[0].text}
        rows = replace(self._no_rows.value, fields=fields, text=text)
        return Movement(rows, self._no_rows.provenance)

    def _step(self, final: int) -> list[Trajectory]:
        """Measure a hop's sound, and give the frames up to the one numbered `final`."""
        # 1. Measure the newest frames.
        tracker, job, calibration = self._tracker, self._job, self._known.calibration
        tracker.measure(HOP)
        waiting = round(tracker.frames["time"][-1] / FRAME) - self._last_final
        if (count := min(final - self._last_final, waiting)) <= 0:
            return []
        self._last_final += count
        if tracker.lull > AT_REST + waiting * FRAME:
            measured = {x: tracker.frames[x][-waiting:][:count] for x in ("time", "loudness")}
            return [self._last_rows.take(np.full(count, -1)).plus(measured)]
        track = to_trajectory(tracker.track(), RecordingFile()).take(
            slice(-waiting - CONTEXT, None)
        )
        first = len(track) - waiting
        rows = slice(first, first + count)

        # 2. Have the ear predict their flesh points, gestures and phones.
        text = {}
        if self._ear:
            track = track.plus(self._ear.predict(tracker, track.fields, first))
            if "ear_phones" in track.fields:  # older ears give none
                classes = self._ear.heard(track.fields["ear_phones"][first:], count)
                track.fields["weight"][first:] *= classes != PAUSE  # a slam or a hum has a pitch
                text["heard"] = np.array(PHONE_CLASSES, TEXT)[classes[:count]]

        # 3. Refine the estimates.
        if tracker.is_sounding:
            self._speech = overlaid(
                self._speech, track.take(slice(first, None)).fields, SPEECH_FRAMES
            )
            self._refine(count)
        heads, offset = self._speaker.advance(track.fields["weight"][rows], tracker.lull)

        # 4. Minimise the cost, with the frames that are already final held.
        observations = to_observations(track)
        flesh = calibrated_flesh(calibration, observations.evidence) if calibration else None
        situation = build_situation(
            observations, self._codebook, self._speaker.tract, job.inversion, given_flesh=flesh
        )
        fitted = situation.targets.fitted_weights * self._speaker.trust
        targets = replace(situation.targets, fitted_weights=fitted)
        situation = replace(situation, targets=targets, offset=None if flesh else offset)
        found = self._path.extend(situation, rows)

        # 5. Describe the shapes.
        each_head = by_speaker(Trajectory({"speaker": heads}))
        fields = merge([(own, anatomy(found.whole_shapes[own], head)) for own, head in each_head])
        fields |= shape_fields(job, found)
        if calibration:
            fields |= calibrated_fields(calibration, track.fields, fields, rows)
        self._last_rows = Trajectory(track.take(rows).fields | fields, text)
        return [self._last_rows]

    def _refine(self, count: int) -> None:
        """One estimate in each hop, so that no row waits for all. Rounds are frequent at first."""
        self._sounding += count
        self._speaker.hear_level(self._tracker.estimates.levels.speech_low)
        if self._speaker.is_new and self._speech["weight"].sum() >= 1:
            self._fit_tract()
        elif self._tasks:
            self._tasks.popleft()()
        elif self._sounding >= self._next_round:
            self._next_round = self._sounding + min(self._sounding // 2, LONGEST_ROUND)
            self._tasks += self._round()

    def _round(self) -> list[Callable[[], None]]:
        own = [self._fit_tract] if self._known.calibration else [self._fit_tract, self._fit_offset]
        return [*self._tracker.refinements(), *own]

    def _fit_tract(self) -> None:
        self._speaker.fit_tract(self._recent_speech(), self._job.inversion)

    def _fit_offset(self) -> None:
        self._speaker.fit_offset(self._recent_speech(), self._codebook, self._job.inversion)

    def _recent_speech(self) -> Observations:
        return to_observations(Trajectory(self._speech))


@command(StreamFileOptions)
def stream(sound: Any, *, options: StreamFileOptions) -> Generator[Movement, None, None]:
    """Invert a WAV stream or raw samples while they are being read.

    Parameters
    ----------
    sound : File | BinaryIO
        A pipe or an open file that gives WAV or, with `rate`, raw samples; or any recording.
    {options}

    Returns
    -------
    Generator[Movement]
        First no frames, as a sign that it is ready, and then the frames as they become final. Any
        `output` is written when the sound ends, or when the generator is closed.

    Examples
    --------
    >>> for frames in vt.stream(sys.stdin.buffer):  # doctest: +SKIP
    ...     print(frames.lip_aperture)
    """
    output, formats = options.output, (*Movement.formats, "jsonl")
    own = {x: getattr(owner, x) for x, (owner, _) in options.keywords().items()}
    own = {x: own[x] for x in StreamOptions().keywords()} | {"command": options.command}
    read, also = [sound, *options.inputs()], [options.save_speaker]
    with guard_outputs([(output, formats, None)], read, also):
        Stream(16_000, **own)  # so that all is loaded while the sound's source is still starting
        with open_sound(sound, options.rate) as source:
            running = Stream(source.rate, **own)
            no_rows = running.push([] if options.rate else np.empty((0, source.channels)))
            spool = RowSpool(output, no_rows.value) if output else None
            with suppress(GeneratorExit):
                yield no_rows
                for part in _all_parts(running, source):
                    if spool:
                        spool.add(part.value)
                    yield part
            about, recording = source.describe(running.duration)
        provenance = replace(no_rows.value.provenance, inputs=[about])
        if output and spool:
            spool.add(running.close().value)  # any that were still waiting
            whole = replace(spool.close(), provenance=provenance, metadata=no_rows.value.metadata)
            channel = running.estimates.channel + 1
            whole = whole.with_metadata(recording=recording).with_settings(
                analysis={"channel": channel}
            )
            if output_format(output, formats) == "jsonl":
                write_table(output, [whole.columns()], "jsonl")
            else:
                Movement.of(whole).save(output)
        save_speakers({"stream": running.estimates}, provenance, options.save_speaker)


def _all_parts(running: Stream, source: Sound) -> Iterator[Movement]:
    lag, is_told = 0.0, False
    while len(samples := source.read(running.wanted)):
        began = monotonic()
        yield running.push(samples)
        lag = max(lag + monotonic() - began - len(samples) / source.rate, 0)
        if lag > LONGEST_LAG and not is_told:
            warn("it cannot keep up with the sound: the rows come late, but none is lost")
            is_told = True
    yield running.close()
