"""What an ear takes and gives, and the tuned numbers of teaching. Cheap to import."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from codebook_core.settings import Constants, setting
from codebook_core.speech.gestures import GESTURES
from codebook_core.tract.parameters import PARAMETERS

SPEAKER_FEATURES = 1232  # for a calibration: three layers, and 80 mels
# For a network of so many layers, the states round each that every layer sees. Older ears have 3.
CONTEXTS = {
    3: ((0,), (-4, -2, -1, 0, 1, 2, 4), (0,)),
    4: ((0,), (-2, -1, 0, 1, 2), (-2, 0, 2), (0,)),
}
LINEAR_ANSWERS = 13  # the flesh, and the tract's size
# The network's answers from 0 to 1. Confidence is in the flesh, and clarity is the formants'.
ANSWERS = ("confidence", *GESTURES, "voicing", "clarity")
# The classes of its posteriors over phones: a pause, the consonants, and the vowels.
PHONE_CLASSES = (
    "",
    *"pbtdʈɖcɟkɡqʔmnɲŋβfvθðszʃʒɕçxɣʁhrɾɹljw",
    *"iɪeɛæaɑʌɔoʊuəɝyøɨɯ",
    *("ɛ̃", "ɑ̃", "ɔ̃"),
)
EAR_COLUMNS = (*PARAMETERS, *ANSWERS)  # first, the shape nearest the flesh
EAR_FIELDS = ("ear", "ear_flesh", "ear_size", "ear_phones")  # of a track
LOW_MATCH = 0.5  # below this `match`, another phone was probably said
DOUBTFUL_MATCH = 0.3  # and above this one, that verdict is doubtful
LEFT_OUT = "∅"  # what is `heard` for a phone of a text that was not said at all
EAR_SHAPE = slice(len(PARAMETERS))
EAR_GESTURES = slice(EAR_COLUMNS.index(GESTURES[0]), EAR_COLUMNS.index(GESTURES[-1]) + 1)


def describe_difference(written: str, heard: str) -> str:
    if heard == LEFT_OUT:
        return f"{written} left out"
    return f"{heard} for {written}" if written else f"{heard} added"


class Encoder(NamedTuple):
    """One size of Whisper. An ear reads the last two of its first few `layers`."""

    model: str
    revision: str
    digest: str  # of the tensors that are used
    megabytes: int
    layers: int
    width: int


ENCODERS = {
    "tiny": Encoder(
        "openai/whisper-tiny",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "fc619eb236a269d93203b0b3e53a9c467689d6e0fa525baea6e8944f51e46b73",
        151,
        3,
        384,
    ),
    "base": Encoder(
        "openai/whisper-base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "2b294cf7c50dfae2dd72a502eb23ab856f14ac01133b136e8d718133cd8c6900",
        290,
        4,
        512,
    ),
    "small": Encoder(
        "openai/whisper-small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "d6dae4477a9ccb523a08b5f060da2e22ead60edbafa77ce6b64762c7bf43551a",
        967,
        7,
        768,
    ),
}
TINY = ENCODERS["tiny"]


def encoder_of(layers: list[Any]) -> Encoder:
    """The encoder whose states fit a readout's first layer."""
    return next(x for x in ENCODERS.values() if 2 * x.width == len(layers[0]))


@dataclass(frozen=True)
class TeachingConstants(Constants):
    alignments: int = setting(
        2,
        "How often texts are aligned. After each time but the last, an ear is taught for the next.",
        within=(1, 10),
    )
    augmented_copies: float = setting(
        1.0, "Noisy, filtered or quickened copies of each phrase, on average.", within=(0, 20)
    )
    words_per_second: float = setting(
        1.4, "Words that are cut out and set in silence, for each second of speech.", within=(0, 20)
    )
    synthetic_share: float = setting(
        0.1, "Words that the model's own tract says, as a share of those words.", within=(0, 20)
    )
    tract_stretch: float = setting(
        0.08, "The SD by which copies' frequencies are scaled, for other speakers.", within=(0, 0.3)
    )
    readout_widths: tuple[int, int] = setting(
        (192, 256),
        "The widths of the network's first layer, and of the next two.",
        within=(4, 2048),
    )
    shape_ridge: float = setting(
        0.3,
        "The flesh readout's ridge penalty, over a feature's mean variance.",
        within=(1e-6, 1000),
    )
    epochs: float = setting(5.0, "How often each state is seen.", within=(0, 1000))
    learning_rate: float = setting(0.002, "The peak learning rate.", within=(0, 1))
    weight_decay: float = setting(0.1, "AdamW's weight decay.", within=(0, 10))
    dropout: float = setting(0.1, "The share of units left out of each step.", within=(0, 0.9))
