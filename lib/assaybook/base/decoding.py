"""Sound out of any file that FFmpeg decodes, through PyAV, at the file's own rate and with its own channels."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import av
import numpy as np

from assaybook.base.errors import InputError

BLOCK_SECONDS = 4
RUN_UP_SECONDS = 1  # decoded before an excerpt, since a compressed frame leans on those before it
# Programs that write to a pipe cannot go back to the header, so they promise at least this many bytes.
UNKNOWN_BYTES = 0x7F000000
# FFmpeg shortens the stated length of these to fit the file, so their own count of bytes must tell.
SIZE_FIELDS = {"wav": slice(4, 8), "w64": slice(16, 24)}
BARE_FRAMES = {"aac", "ac3", "amr", "dts", "eac3", "mp3"}  # formats that need state no length
PADDING_SECONDS = 0.2  # that an encoder may add at the ends
LARGEST_TAGS = 2**16  # bytes that may follow the samples of an uncompressed file
# A playlist may name no address.
OPTIONS = {"protocol_whitelist": "file"}


def decoded(path: str | PathLike[str], start: float = 0.0) -> Iterator[tuple[int, np.ndarray]]:
    """Float32 blocks (samples, channels) from `start` seconds on, each after its sample rate.

    A file that is read to its end and is clearly shorter than it declares raises an `InputError` there.
    """
    with _opened(path) as (container, stream):
        reached = 0.0
        ends: list[float] = []
        if seeking := start > RUN_UP_SECONDS:
            origin = stream.start_time or 0
            with suppress(av.FFmpegError):  # what cannot seek is decoded from its start
                container.seek(origin + int((start - RUN_UP_SECONDS) / stream.time_base), stream=stream)
        frames = _frames(path, container, stream, ends)
        for (rate, *_), run in itertools.groupby(frames, lambda f: (f.rate, f.layout.name, f.format.name)):
            first = next(run)
            if seeking:
                reached, seeking = float((first.pts - origin) * first.time_base), False
            for block in _blocks(itertools.chain([first], run), rate):
                early, reached = round((start - reached) * rate), reached + len(block) / rate
                if early < len(block):
                    yield rate, block[max(early, 0) :]
        held = max([reached, *ends])
        declared = _declared(path, container, stream, held)
        if declared - held > np.clip(0.02 * declared, 0.1, 1.0) and start < declared:
            raise InputError(f"{path}: is cut short or damaged: it holds {held / declared:.0%} of its audio")
        if start and reached <= start:
            raise InputError(f"{path}: ends at {reached or declared:.2f} s, before {start:g} s")


def seconds_in(path: str | PathLike[str]) -> float:
    """The length of a file's sound: as stated or, where that is absent or a guess, as its packets add up."""
    with _opened(path) as (container, stream):
        stated = _seconds(container, stream)
        if stream.duration and container.format.name not in BARE_FRAMES:
            return stated
        counted = float(sum(packet.duration or 0 for packet in container.demux(stream)) * stream.time_base)
        return stated if abs(counted - stated) < PADDING_SECONDS else counted


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[tuple[Any, Any]]:
    source = Path(path).absolute()
    if not source.is_file():
        raise InputError(f"{path}: {'is a folder, not a file' if source.is_dir() else 'no such file'}")
    if not source.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    if str(path) != str(path).encode(errors="replace").decode():
        raise InputError(f"{str(path)!a}: its name is not UTF-8 text; rename it")
    try:
        with av.open(str(source), container_options=OPTIONS) as container:
            stream = container.streams.best("audio")
            if stream is None or stream.codec_context is None:
                raise InputError(f"{path}: has no sound, or is not audio")
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"{path}: is damaged, unreadable or not audio") from error


def _frames(path: object, container: Any, stream: Any, ends: list[float]) -> Iterator[Any]:
    """The stream's frames. Where only the whole file has a length, `ends` gets the end of its other streams."""
    good, bad, used = 0, 0, container.size
    for packet in container.demux(stream if stream.duration else list(container.streams)):
        if packet.stream_index != stream.index:
            end = float(((packet.pts or 0) + (packet.duration or 0)) * packet.time_base)
            ends[:] = [max([end, *ends])]
            continue
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # such as a tag between two frames of an MP3
            bad += packet.size
            continue
        good, used = good + packet.size, used if packet.pos is None else packet.pos + packet.size
        yield from frames
    if bad > 0.05 * good:
        raise InputError(f"{path}: is cut short or damaged: {bad / (good + bad):.0%} of it cannot be decoded")
    is_plain = stream.codec_context.name.startswith("pcm_") and len(container.streams) == 1
    if is_plain and container.size - used > max(LARGEST_TAGS, 0.1 * container.size):
        raise InputError(
            f"{path}: goes on after the end that it declares, as after a crash, a join, or at over 4 GB; "
            "convert it with ffmpeg -ignore_length 1 -i old.wav new.flac"
        )


def _blocks(frames: Iterator[Any], rate: int) -> Iterator[np.ndarray]:
    """Frames of one rate, layout and format, joined into blocks of floats."""
    pending, convert = av.AudioFifo(), av.AudioResampler("flt")
    for frame in itertools.chain(frames, [None]):
        if frame is not None:
            frame.pts = None
            pending.write(frame)
        if pending.samples >= (1 if frame is None else BLOCK_SECONDS * rate):
            for block in convert.resample(pending.read()):
                yield block.to_ndarray().reshape(block.samples, -1)


def _declared(path: str | PathLike[str], container: Any, stream: Any, held: float) -> float:
    """The seconds that a file promises, or 0 if FFmpeg may only have worked them out from its size."""
    seconds = _seconds(container, stream)
    if container.format.name in SIZE_FIELDS:
        with Path(path).open("rb") as file:
            promised = int.from_bytes(file.read(24)[SIZE_FIELDS[container.format.name]], "little")
        return max(seconds, held * promised / container.size if promised < UNKNOWN_BYTES else 0)
    if container.format.name == "caf":  # its length is shortened too, but not its count of frames
        return max(seconds, stream.frames / stream.codec_context.sample_rate)
    guessed = seconds * (stream.codec_context.bit_rate or 0) / 8
    return 0.0 if container.format.name in BARE_FRAMES and guessed < 1.01 * container.size else seconds


def _seconds(container: Any, stream: Any) -> float:
    return float(
        stream.duration * stream.time_base if stream.duration else (container.duration or 0) / av.time_base
    )
