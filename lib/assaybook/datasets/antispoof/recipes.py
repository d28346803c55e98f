"""The recipes of the two stand-in corpora: a small one that ships, and a larger one built from LibriSpeech.

Each is a zip of folders, one a set, holding 2 s clips and a `meta.csv`, as `antispoof.read_corpus` reads.
They need pyworld, G722 and Debian's asterisk-core-sounds-{en,es,fr,it,ru}-g722. The large one also needs
piper-tts, the Debian packages asterisk-core-sounds-en, flite and espeak-ng, and the LibriSpeech inputs.
"""

import gzip
import io
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.antispoof.attacks import ATTACKS
from assaybook.antispoof.clips import SAMPLE_RATE
from assaybook.antispoof.shortcuts import EDGE, finish
from assaybook.antispoof.trials import NO_ATTACK
from assaybook.base.audio import audio_files, read_audio, resampled
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.base.seeds import generator
from assaybook.lab.inputs import Input

SAMPLES = 32_400
CROP = SAMPLES + 2 * EDGE
SOUNDS = Path("/usr/share/asterisk/sounds")
TRANSCRIPTS = Path("/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz")
PROMPTS = {
    "en": "en_US_f_Allison",
    "es": "es_MX_f_Allison",
    "it": "it_IT_m_Carlo",
    "fr": "fr_CA_f_June",
    "ru": "ru_RU_f_IvrvoiceRU",
}
SEEN, UNSEEN = ("world", "mel-griffin-lim"), ("shifted-world", "griffin-lim", "mcadams")
VOICES = ("piper ljspeech", "flite slt", "espeak en-us", "piper john", "flite rms", "flite awb")
# soundfile's format, subtype and compression level (1 is smallest), and the rate at which the codec runs.
CODECS = {
    "flac": ("FLAC", "PCM_16", None, SAMPLE_RATE),
    "opus": ("OGG", "OPUS", 0.93, SAMPLE_RATE),
    "gsm": ("WAV", "GSM610", None, 8000),
    "mu-law": ("WAV", "ULAW", None, 8000),
    "low-opus": ("OGG", "OPUS", 0.975, SAMPLE_RATE),
    "mp3": ("MP3", "MPEG_LAYER_III", 0.85, SAMPLE_RATE),
}


@dataclass(frozen=True)
class Crop:
    """Speech of `CROP` samples, before the channel and the finishing chain."""

    speaker: str
    source: str
    samples: np.ndarray
    attack: str = NO_ATTACK
    channel: str = "-"


def asterisk_corpus(target: Path, pairs: int = 48) -> None:
    """Write the bundled corpus: telephone prompts by four speakers, each beside a vocoder's copy.

    Two speakers are for training, one for development and one for testing. It needs pyworld, G722 and Debian's
    Asterisk prompts. Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    target
        The zip file to write. It holds a folder for each set, with Opus clips of 2 s and a `meta.csv`.
    pairs
        Pairs of a clip and its copy from each training and development language. A test set has a third more.
    """
    training = [crop for language in ("en", "es", "it") for crop in prompt_crops(language, pairs)]
    testing = prompt_crops("ru", 2 * (pairs * 4 // 3))
    sets = {
        "train": with_copies(training, SEEN),
        "dev": with_copies(prompt_crops("fr", pairs), SEEN),
        "seen-attacks": with_copies(testing[::2], SEEN),
        "new-attacks": with_copies(testing[1::2], UNSEEN),
    }
    write_corpus(target, sets, "opus")


def librispeech_corpus(
    target: Path, *, train_speakers: int = 150, dev_speakers: int = 41, test_speakers: int = 60
) -> None:
    """Write the training study's corpus: `train`, `dev`, one in-domain and four out-of-domain test sets.

    It needs the programs and the LibriSpeech folders that :doc:`the manual </book/manual/antispoof>` lists. Taught
    in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    target
        The zip file to write. It holds a folder for each set, with FLAC clips of 2 s and a `meta.csv`.
    train_speakers, dev_speakers
        LibriSpeech readers in `train` and in `dev`. Each gives up to two clips, and their copies.
    test_speakers
        Other readers, in the in-domain set. Each gives four clips, and their copies.
    """
    files = audio_files(Input("librispeech-251-speakers").path())
    speakers = [_file_crops(files[index], 4) for index in generator(0, "speakers").permutation(len(files))]
    tested = [crops for crops in speakers if len(crops) == 4][:test_speakers]
    others = [crops[:2] for crops in speakers if crops and not any(crops is test for test in tested)]
    real = [crop for crops in tested for crop in crops]
    in_domain = list(with_copies(real, SEEN + UNSEEN[:2]))
    harder = [
        crop for file in audio_files(Input("librispeech-test-other").path()) for crop in _file_crops(file, 4)
    ]
    harder = [harder[index] for index in generator(0, "test-other").permutation(len(harder))[: len(real)]]
    prompts = [crop for language in PROMPTS for crop in prompt_crops(language, -(-len(real) // len(PROMPTS)))]
    sets: dict[str, Iterable[Crop]] = {
        "train": with_copies(
            [crop for crops in others[dev_speakers:][:train_speakers] for crop in crops], SEEN
        ),
        "dev": with_copies([crop for crops in others[:dev_speakers] for crop in crops], SEEN),
        "in-domain": in_domain,
        "telephone": _through(in_domain, ("gsm", "mu-law")),
        "compressed": _through(with_copies(harder, SEEN + UNSEEN), ("low-opus", "mp3")),
        "tts": [*real, *islice(spoken_crops(), len(real))],
        "new-corpus": with_copies(prompts, UNSEEN),
    }
    write_corpus(target, sets, "flac")


def active_crops(samples: np.ndarray, count: int) -> list[np.ndarray]:
    """Up to `count` windows that do not overlap, those with the most speech first. Nothing is padded."""
    count, hop = min(count, len(samples) // CROP), 400
    parts = np.array_split(samples, count) if count else []
    crops = []
    for part in parts:
        loudness = np.sqrt(np.mean(part[: len(part) // hop * hop].reshape(-1, hop) ** 2, axis=1))
        start = hop * int(np.convolve(np.sqrt(loudness), np.ones(CROP // hop), "valid").argmax())
        crops.append(part[start : start + CROP])
    return sorted(crops, key=lambda crop: -np.sqrt(np.abs(crop)).mean())


def prompt_crops(language: str, count: int) -> list[Crop]:
    """One crop from each of `count` of a language's prompts, drawn at random from those that are long enough."""
    from G722 import G722

    folder = SOUNDS / PROMPTS[language]
    files = [file for file in sorted(folder.glob("*.g722")) if 2 * file.stat().st_size >= CROP]
    files = [file for file in files if file.stem != "tt-monkeys"]  # the recording is of monkeys
    if len(files) < count:
        raise InputError(f"{folder} has too few prompts; install asterisk-core-sounds-{language}-g722")
    crops = []
    for index in generator(0, "prompts", language).permutation(len(files))[:count]:
        samples = np.asarray(G722(SAMPLE_RATE, 64_000).decode(files[index].read_bytes())) / 32768
        source = f"{language}/{files[index].stem}"
        crops.append(Crop(folder.name.rpartition("_")[2], source, active_crops(samples, 1)[0]))
    return crops


def with_copies(crops: Sequence[Crop], attacks: Sequence[str]) -> Iterator[Crop]:
    """Each crop followed by its copy, with the attacks taken in turn."""
    for crop, attack in zip(crops, cycle(attacks)):
        yield crop
        yield replace(
            crop, attack=attack, samples=ATTACKS[attack](crop.samples, generator(0, crop.source, attack))
        )


def spoken_crops() -> Iterator[Crop]:
    """The English prompts' sentences, read by each synthetic voice in turn."""
    lines = gzip.decompress(TRANSCRIPTS.read_bytes()).decode().splitlines()
    texts = (line.partition(": ")[2] for line in lines if "[" not in line)
    sentences = sorted({text for text in texts if re.fullmatch(r"[A-Z][A-Za-z ,.'?]{49,119}", text)})
    orders = np.array([generator(0, "sentences", voice).permutation(len(sentences)) for voice in VOICES])
    for number, voice in zip(orders.T.flat, cycle(VOICES)):
        for samples in active_crops(_speak(voice, sentences[number]), 1):
            yield Crop(voice, f"sentence {number}", samples, attack=voice.split()[0])


def write_corpus(target: Path, sets: Mapping[str, Iterable[Crop]], codec: str) -> None:
    """Pass every crop through its channel and the finishing chain, and zip the sets."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, crops in sets.items():
            rows = []
            for index, crop in enumerate(progress(crops, name)):
                samples = crop.samples if crop.channel == "-" else _transmitted(crop.samples, crop.channel)
                file = f"{index:04d}.{codec}"
                clip = finish(samples, generator(0, name, index))
                archive.writestr(zipfile.ZipInfo(f"{name}/{file}"), _encoded(clip, codec))
                label = "bonafide" if crop.attack == NO_ATTACK else "spoof"
                rows.append((file, label, crop.attack, crop.speaker, crop.channel, crop.source))
            table = pd.DataFrame(rows, columns=["file", "label", "attack", "speaker", "channel", "source"])
            archive.writestr(
                zipfile.ZipInfo(f"{name}/meta.csv"), table.to_csv(index=False, lineterminator="\n")
            )


def _file_crops(file: Path, count: int) -> list[Crop]:
    crops = active_crops(read_audio(file, SAMPLE_RATE), count)
    return [Crop(file.stem.partition("-")[0], f"{file.stem}/{i}", crop) for i, crop in enumerate(crops)]


def _through(crops: Iterable[Crop], channels: Sequence[str]) -> Iterator[Crop]:
    """Give each crop and its copy one channel, drawn at random so that no channel goes with one attack."""
    for crop in crops:
        yield replace(
            crop, channel=channels[int(generator(0, "channel", crop.source).integers(len(channels)))]
        )


def _resample(samples: np.ndarray, from_rate: int, to_rate: int) -> np.ndarray:
    return np.concatenate(list(resampled([samples.astype(np.float32)], from_rate, to_rate)))


def _encoded(samples: np.ndarray, codec: str) -> bytes:
    import soundfile

    container, subtype, level, rate = CODECS[codec]
    stream, samples = io.BytesIO(), _resample(samples, SAMPLE_RATE, rate)
    soundfile.write(stream, samples, rate, subtype, format=container, compression_level=level)
    return stream.getvalue()


def _transmitted(samples: np.ndarray, codec: str) -> np.ndarray:
    import soundfile

    decoded, rate = soundfile.read(
        io.BytesIO(_encoded(np.clip(0.04 * samples / samples.std(), -1, 1), codec))
    )
    return _resample(decoded, rate, SAMPLE_RATE)[: len(samples)]


def _speak(speaker: str, text: str) -> np.ndarray:
    engine, voice = speaker.split()
    if engine == "piper":
        chunks = list(_piper(voice).synthesize(text))
        return _resample(
            np.concatenate([c.audio_float_array for c in chunks]), chunks[0].sample_rate, SAMPLE_RATE
        )
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "speech.wav"))
        command = {
            "flite": ["flite", "-voice", voice, "-t", text, "-o", file],
            "espeak": ["espeak-ng", "-v", voice, "-w", file, text],
        }[engine]
        if not shutil.which(command[0]):
            raise InputError(f"the text-to-speech set needs the program {command[0]}")
        subprocess.run(command, check=True, capture_output=True)
        return read_audio(file, SAMPLE_RATE)


@cache
def _piper(voice: str) -> Any:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    name = f"en/en_US/{voice}/medium/en_US-{voice}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in ("", ".json"))
    onnxruntime.set_seed(0)
    return PiperVoice.load(model, config)
