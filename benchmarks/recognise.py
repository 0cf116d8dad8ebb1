"""Write NAME.txt beside each NAME.wav that is given: its words, as Whisper hears and spells them.

This runs in an environment of its own, so it imports nothing of the project's.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.io import wavfile
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.modeling_outputs import BaseModelOutput

MODEL = "openai/whisper-small"
BATCH = 10
MOST_TOKENS = 96  # well above any utterance's: it ends a transcript that repeats itself


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--precision", default="float32", help="of the encoder")
    given = parser.parse_args()
    torch.set_grad_enabled(False)
    processor = WhisperProcessor.from_pretrained(MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(MODEL).eval()
    encoder = model.get_encoder().to(getattr(torch, given.precision))

    def encode(path: Path) -> torch.Tensor:
        rate, samples = wavfile.read(path)
        heard = processor(samples / np.float32(2**15), sampling_rate=rate, return_tensors="pt")
        return encoder(heard.input_features.to(encoder.dtype)).last_hidden_state.float()

    for start in range(0, len(given.paths), BATCH):
        paths = given.paths[start : start + BATCH]
        tokens = model.generate(
            encoder_outputs=BaseModelOutput(torch.cat([encode(path) for path in paths])),
            language="en",
            task="transcribe",
            max_new_tokens=MOST_TOKENS,
        )
        texts = processor.batch_decode(tokens, skip_special_tokens=True)
        for path, text in zip(paths, texts, strict=True):
            path.with_suffix(".txt").write_text(processor.tokenizer.normalize(text), "utf-8")


if __name__ == "__main__":
    main()
