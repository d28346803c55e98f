"""Recipes for the kernel chapter's embedding spaces. `assaybook data NAME` runs one.

Fashion-MNIST and the music come from Debian packages, CIFAR-10 from the user's folder of outside data, the tunes
from music21, and the encoders from the model hub.
"""

import gzip
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from assaybook.base.audio import audio_files, read_audio
from assaybook.base.errors import InputError
from assaybook.base.files import files_in
from assaybook.base.images import IMAGES, read_image
from assaybook.base.progress import progress
from assaybook.lab.encoders import AudioEncoder, ImageEncoder, cut_clips
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import count_codes, dense_codes, sparse_codes, write_space

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
# Only albums under CC BY-SA, each with the Debian package that holds it.
ALBUMS = {
    "legacy": ("warzone2100-music", "/usr/share/games/warzone2100/music/albums/legacy_soundtrack"),
    "aftermath": ("warzone2100-music", "/usr/share/games/warzone2100/music/albums/aftermath_soundtrack"),
    "singularity": ("singularity-music", "/usr/share/games/singularity/music"),
    "hyperrogue": ("hyperrogue-music", "/usr/share/hyperrogue/music"),
}
CLIP_SECONDS = 2
CLIPS_PER_TRACK = 70
TUNE_BOOKS = ("airdsAirs", "oneills1850", "ryansMammoth")
NGRAM_BUCKETS = 768


def fashion_resnet50(target: Path, *, count: int = 6000) -> None:
    """The first training images of Fashion-MNIST at 96 pixels, through ResNet-50's pooled output."""
    encoder = ImageEncoder("microsoft/resnet-50", size=96)
    rows = encoder(progress(fashion_images()[:count], "images"))
    write_space(target, "Fashion-MNIST, ResNet-50", sparse_codes(rows))


def fashion_resnet50_large(target: Path) -> None:
    """`fashion_resnet50`, continued to 45,000 images."""
    fashion_resnet50(target, count=45_000)


def fashion_dinov2(target: Path) -> None:
    """The first 5,000 training images of Fashion-MNIST at 56 pixels, through DINOv2-small's class token."""
    encoder = ImageEncoder("facebook/dinov2-small", size=56)
    rows = encoder(progress(fashion_images()[:5000], "images"))
    write_space(target, "Fashion-MNIST, DINOv2", dense_codes(rows))


def cifar10_inception(target: Path, *, images: str = "cifar10-test", count: int = 3200) -> None:
    """`count` of the registered CIFAR-10 `images`, in equal classes, through Inception-v3's pooled output."""
    files = in_equal_classes(Input(images).path(), seed=0)[:count]
    rows = ImageEncoder("timm/inception_v3.tv_in1k")(map(read_image, progress(files, "images")))
    write_space(target, "CIFAR-10, Inception", sparse_codes(rows))


def music_whisper(target: Path) -> None:
    """Two-second clips of game music, through the encoder of Whisper-tiny, averaged over time."""
    encoder = AudioEncoder("openai/whisper-tiny")
    clips, tracks = music_clips(encoder.sample_rate)
    write_space(target, "Game music, Whisper", dense_codes(encoder(progress(clips, "clips"))), tracks)


def music_logmel(target: Path) -> None:
    """The same clips, as the mean and standard deviation over time of Whisper's 80 log-mel bands."""
    encoder = AudioEncoder("openai/whisper-tiny")
    clips, tracks = music_clips(encoder.sample_rate)
    bands = encoder.spectrograms(clips)
    rows = np.hstack([bands.mean(axis=2), bands.std(axis=2)])
    write_space(target, "Game music, log-mel", dense_codes(rows), tracks)


def tunes_ngrams(target: Path) -> None:
    """Folk tunes in ABC notation, as hashed counts of their character 1- to 3-grams, at unit length."""
    write_space(target, "Folk tunes, n-grams", count_codes(ngram_counts(tune_bodies())))


def fashion_images() -> np.ndarray:
    """Fashion-MNIST's 60,000 training images, 28 by 28, in 8-bit grey."""
    content = gzip.decompress(_installed(FASHION, "dataset-fashion-mnist").read_bytes())
    return np.frombuffer(content, np.uint8, offset=16).reshape(-1, 28, 28)


def in_equal_classes(folder: Path, *, seed: int) -> list[Path]:
    """The images of `folder`, which has a subfolder a class, in random rounds that take one from each class."""
    rng = np.random.default_rng(seed)
    classes = [files_in(each, IMAGES) for each in sorted(folder.glob("[!.]*/"))]
    shuffled = [[files[i] for i in rng.permutation(len(files))] for files in classes]
    rounds = zip(*shuffled, strict=True)
    return [files[i] for files in rounds for i in rng.permutation(len(files))]


@cache
def music_clips(sample_rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Clips spread over each track, and each clip's track id, such as `legacy/track4`."""
    tracks = {
        f"{album}/{path.stem}": path
        for album, (package, folder) in ALBUMS.items()
        for path in audio_files(_installed(Path(folder), package))
        # The two "enhanced" tracks rework older music, and one of them is under the GPL alone.
        if not path.stem.endswith("_enhanced")
    }
    clips = [
        cut_clips(
            read_audio(path, sample_rate), CLIP_SECONDS * sample_rate, at_most=CLIPS_PER_TRACK, silent=False
        )
        for path in progress(tracks.values(), "tracks")
    ]
    return np.concatenate(clips), np.repeat(list(tracks), [len(part) for part in clips])


def tune_bodies() -> list[str]:
    """The distinct tunes of three music21 collections, without headers, comments, chords or white space."""
    package = find_spec("music21")
    if package is None or package.origin is None:
        raise InputError("the tunes come with music21: pip install 'assaybook[recipes]'")
    corpus, bodies = Path(package.origin).parent / "corpus", []
    for book in TUNE_BOOKS:
        for path in sorted((corpus / book).glob("*.abc"), key=lambda path: path.name):
            for tune in re.split(r"(?m)^(?=X:)", path.read_text(encoding="utf-8"))[1:]:
                bodies.append(re.sub(r'(?m)^[A-Za-z]:(?!\|).*|%.*|"[^"\n]*"|\s', "", tune))
    return list(dict.fromkeys(filter(None, bodies)))


def ngram_counts(tunes: list[str]) -> np.ndarray:
    """For each tune, its case-sensitive character 1- to 3-grams, counted in hashed buckets."""
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(
        analyzer="char",
        ngram_range=(1, 3),
        n_features=NGRAM_BUCKETS,
        lowercase=False,
        alternate_sign=False,
        norm=None,
    )
    return hasher.transform(tunes).toarray()


def _installed(path: Path, package: str) -> Path:
    if not path.exists():
        raise InputError(f"{path} is missing; it comes with the Debian package {package}")
    return path
