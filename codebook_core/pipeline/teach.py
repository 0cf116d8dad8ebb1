"""teach: make an ear from labelled recordings, by way of the teacher."""

from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from codebook_core.corpus.plan import Item
from codebook_core.ear.encoder import find_phrases, read_phrase
from codebook_core.ear.examples import Utterance, make_examples, random_phones
from codebook_core.ear.settings import ENCODERS
from codebook_core.ear.training import train
from codebook_core.ear.weights import get_weights, require_weights
from codebook_core.errors import InputError
from codebook_core.files.audio import open_recording
from codebook_core.files.sources import Input, paths_of
from codebook_core.inversion.cost import build_situation
from codebook_core.inversion.expected_flesh import teachers_flesh
from codebook_core.inversion.inverting import check_observations, invert
from codebook_core.inversion.speaker_fit import REFERENCE_PITCH, SIZE_BY_PITCH
from codebook_core.options import InvertOptions, TeachOptions
from codebook_core.pipeline.command import command, guarded_output, required_paths
from codebook_core.pipeline.job import Job, open_job
from codebook_core.pipeline.pooling import corpus_items, run_on_corpus
from codebook_core.pipeline.speech import read_speech, to_observations
from codebook_core.provenance import Provenance, fingerprint
from codebook_core.results import Ear, Result
from codebook_core.speakers import SpeakerProfile
from codebook_core.speech.by_rule import observations_by_rule
from codebook_core.speech.gestures import NASAL, VOWEL
from codebook_core.speech.observations import FRAME, Observations
from codebook_core.speech.phones import parse_phone
from codebook_core.speech.tracking import PRE_ANALYSES
from codebook_core.tract.flesh import FLESH_MEAN, FLESH_SD, FleshModel
from codebook_core.tract.parameters import SOUND_RATE
from codebook_core.tract.sound import speak
from codebook_core.tract.speaker import Speaker

TEACHERS_K = 0.3  # low, so that the model's mismatch with each speaker is not taught
MOST_HOURS = 5  # each takes about 4 GB of memory, with the smallest encoder


@command(TeachOptions)
def teach(speech: Any, *, options: TeachOptions) -> Ear:
    """Train an ear on recordings that each have a TextGrid of phones. No sensors are used.

    Parameters
    ----------
    speech : File | Sequence[File]
        A folder or a list of recordings. One that cannot be used is left out, with a warning.
    {options}

    Returns
    -------
    Ear
        A readout from the pretrained encoder to flesh points and gestures, for the option `ear`.

    Examples
    --------
    >>> ear = vt.teach("corpus/", output="ear.h5")  # doctest: +SKIP
    >>> vt.invert("speech.wav", ear=ear)  # doctest: +SKIP
    """
    same = {x: getattr(options, x) for x in ("jobs", "glob", "textgrid", "phones", "alphabet")}
    teacher = InvertOptions().changed(ear="none", **same)
    with open_job(teacher) as job:
        items = corpus_items(job, required_paths(speech), teacher)
    with guarded_output(options, Ear.formats, paths_of(items)) as save:
        if sum(map(_seconds, items)) > 3600 * MOST_HOURS:
            raise InputError(f"there is more than the limit of {MOST_HOURS} hours to teach from")
        require_weights(options.ear_model, ENCODERS[options.encoder])
        corpus = run_on_corpus(partial(_examples, options), job, items, teacher)
        taught = sorted((x for x in corpus.value if not x.error), key=lambda x: x.item.name)
        if not (examples := [example for outcome in taught for example in outcome.result.value]):
            raise InputError("no recording could be used, so there is nothing to teach from")
        layers = train(examples, options.teaching, options.seed)
        # The recordings' names are not an ear's to give away.
        digest = fingerprint([outcome.item.digests() for outcome in taught])
        about = {"recordings": len(taught), "failed": len(items) - len(taught), "sha256": digest}
        settings = {"taught_on": about, "seed": options.seed, **asdict(options.teaching)}
        return save(Ear(layers, Provenance(options.command, settings)))


def _seconds(item: Item) -> float:
    with suppress(InputError), item.open() as source, open_recording(source) as recording:
        return recording.samples / recording.rate
    return 0.0  # it is reported in its own turn


def _examples(
    options: TeachOptions, job: Job, item: Input, pooled: SpeakerProfile | None
) -> Result:
    with item.open() as source, open_recording(source) as recording:
        track = read_speech(job, item, source, None).track
        observations, time = to_observations(track), track.fields["time"]
        check_observations(observations, job.features)
        rng = np.random.default_rng([options.seed, int(source.sha256[:8], 16)])
        targets = _teachers_targets(job, observations, track.text["label"])
        # Declipped, as the ear is given it.
        sound = PRE_ANALYSES.get(source.sha256, recording, job.reading.track, None)
        weights, examples = get_weights(options.ear_model, ENCODERS[options.encoder]), list[Any]()
        for found in find_phrases(track.fields):
            samples, phrase = read_phrase(sound.recording, sound.channel, found)
            at = np.arange(phrase.start, phrase.end, FRAME)
            rows = np.column_stack([np.interp(at, time, x) for x in targets.T]).astype(np.float32)
            said = Utterance(samples, sound.recording.rate, rows[:, :13], rows[:, 13:])
            examples += make_examples(weights, said, partial(_own_word, job), options.teaching, rng)
        return Result(examples)


def _teachers_targets(job: Job, labelled: Observations, labels: np.ndarray) -> np.ndarray:
    """For each frame: the teacher's flesh in SDs, the log size, the gestures, and the voicing."""
    codebook, gestures = job.codebook.load(), labelled.evidence["gestures"].copy()
    found = invert(replace(labelled, evidence={}), codebook, job.inversion.changed(k=TEACHERS_K))
    situation = build_situation(labelled, codebook, found.speaker, job.inversion)
    flesh = teachers_flesh(situation, FleshModel().predict(found.whole_shapes))
    gestures[(labels == "") & np.isnan(gestures[:, 0])] = 0  # an aligner's pauses
    flesh[np.isnan(gestures[:, 0])] = np.nan  # speech that has no label teaches nothing
    _nasalise_vowels(gestures)
    size = np.where(labelled.weight > 0, np.log(found.speaker.size), np.nan)
    return np.column_stack(
        [(flesh - FLESH_MEAN) / FLESH_SD, size, gestures, labelled.evidence["voicing"]]
    )


def _nasalise_vowels(gestures: np.ndarray) -> None:
    """A vowel is nasal between nasals and late before one. Elsewhere beside one, it may be."""
    nasal = gestures[:, NASAL]
    is_nasal = np.pad(nasal == 1, 2)
    for (own,) in ndimage.find_objects(ndimage.label(gestures[:, VOWEL] == 1)[0]):
        follows, precedes = (is_nasal[x : x + 2].any() for x in (own.start, own.stop + 2))
        if (follows or precedes) and not nasal[own].any():
            nasal[own] = np.nan
            if precedes:
                nasal[own.start if follows else (own.start + own.stop) // 2 : own.stop] = 1


def _own_word(job: Job, rng: np.random.Generator) -> Utterance:
    """Nonsense that our own tract says, so that its size, gestures and velum are known."""
    tier, size = random_phones(rng), float(np.exp(rng.uniform(-0.3, 0.08)))
    speaker = Speaker.from_size(size, size**job.inversion.observation.speaker_proportion_slope)
    first, last = REFERENCE_PITCH * size ** (1 / SIZE_BY_PITCH) * np.exp(rng.normal(0, 0.12, 2))
    pitch = np.geomspace(first, last, int(tier.ends[-1] / FRAME))
    said = observations_by_rule(tier, [parse_phone(x) for x in tier.labels], pitch, size)
    said = replace(said, values=said.values * np.exp(rng.normal(0, 0.04, 3)))
    found = invert(said, job.codebook.load(), job.inversion, speaker=speaker)
    voice: dict[str, Any] = {name: said.evidence[name] for name in ("pitch", "loudness", "voicing")}
    assert said.time is not None
    samples = speak(said.time, found.whole_shapes, speaker, velum=found.velum, **voice)
    linear = np.tile([*[np.nan] * len(FLESH_SD), np.log(size)], (len(pitch), 1))
    gestures = np.column_stack([said.evidence["gestures"], voice["voicing"]])
    _nasalise_vowels(gestures)
    return Utterance(samples, SOUND_RATE, linear.astype(np.float32), gestures.astype(np.float32))
