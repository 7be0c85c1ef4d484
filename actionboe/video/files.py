"""Video files: seeking in them, their true length, and noticing what is missing from them."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from actionboe.core.errors import VideoError
from actionboe.core.parallel import n_workers
from actionboe.video.decoding import OPTIONS, DecodedSource
from actionboe.video.sources import spread_over
from actionboe.video.timestamps import CLOCK_JUMP, REORDERING, Stamped, without_strays

_SEEK_FROM = 5.0  # seconds; nearer starts are quicker to decode to
_UNREAD_BYTES = 512  # more between two packets than a container's own bookkeeping takes
_PADDED_BYTES = 8192  # the same for WMV, whose packets lie in blocks of one size


class FileSource(DecodedSource):
    """A video file. One that ends before its header says is an error."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()  # which cannot be mistaken for a URL
        if path.stat().st_size == 0:
            raise VideoError(f"{path}: the file is empty")
        super().__init__(str(path), str(self._path), min(n_workers(), 16))
        self.can_seek = bool({"mov", "matroska"} & self._formats) or (
            "avi" in self._formats and not self._stream.codec_context.has_b_frames
        )

    def _duration(self) -> float | None:
        stream, stated = self._stream, self._container.duration
        start = (stream.start_time or 0) * self._tick
        if "avi" in self._formats and stream.duration:
            return start + stream.duration * self._tick
        entries = stream.index_entries
        last_steps = [entries[i].timestamp for i in range(max(len(entries) - 2, 0), len(entries))]
        has_stray = start - self._origin > CLOCK_JUMP or (
            "mov" in self._formats and np.ptp(last_steps or [0]) * self._tick > CLOCK_JUMP
        )
        # Matroska and FLV state their latest stamp, which may be the sound's or a stray.
        if stated and (has_stray or {"matroska", "flv"} & self._formats):
            with suppress(av.FFmpegError, ValueError):
                return max(self._last_stamp() - self._origin, 0) or None
        if stream.duration:
            return start + stream.duration * self._tick - self._origin or None
        return stated / av.time_base if stated else None

    def _last_stamp(self) -> float:
        """Find when the last frame ends, from the packets at the end of the file."""
        period, count = 1 / self._fps, 4 * REORDERING
        for must_seek in (True, False):
            with av.open(str(self._path), options=OPTIONS) as container:
                if must_seek:
                    with suppress(av.FFmpegError):
                        container.seek(container.duration + int(self._origin * av.time_base))
                packets = container.demux(container.streams[self._stream.index])
                tail = deque(((p.pts, p.duration) for p in packets if p.pts is not None), count)
            times = sorted(pts * self._tick for pts, _ in tail)
            if len(times) > 1 and np.diff(times).max() <= CLOCK_JUMP:
                return max(
                    pts * self._tick + (lasts * self._tick if lasts else period)
                    for pts, lasts in tail
                )
        # There may be a stray among them. In the file's order, later frames would put it right.
        stamps = ((pts * self._tick, None) for pts, _ in tail)
        return max(time or 0 for time, _ in without_strays(stamps, period)) + period

    def _samples(self) -> Iterator[Any]:
        with suppress(av.FFmpegError), av.open(str(self._path), options=OPTIONS) as container:
            for time in spread_over(container.duration or 1):
                container.seek(time)
                yield from islice(container.decode(container.streams[self._stream.index]), 1)

    def _packets(self, from_start: bool) -> Iterator[Any]:
        """Yield the film's packets, and note any bytes that FFmpeg skips in silence."""
        stream, count, last_slot, latest, position, shift = self._stream, 0, 0, 0.0, None, 0
        # Their packets lie back to back, and most state only the length of their longest stream.
        follows_all = bool({"matroska", "flv", "mxf", "avi", "asf"} & self._formats)
        slack = _PADDED_BYTES if "asf" in self._formats else _UNREAD_BYTES
        has_skipped, previous = False, None
        for packet in self._container.demux(*([] if follows_all else [stream])):
            if follows_all and packet.size:
                if packet.pts is not None and "asf" not in self._formats:
                    ticks = packet.pts + (packet.duration or 0)
                    latest = max(latest, ticks * float(packet.time_base))
                if packet.pos is not None:
                    if position is not None and packet.pos > position + slack:
                        has_skipped = True
                    # Laced packets all give the place of the first.
                    position = max(packet.pos, position or 0) + packet.size
            if packet.stream is not stream:
                continue
            if packet.size:
                if "avi" in self._formats and packet.dts is not None:
                    shift = self._slots_lost(packet) if has_skipped else shift
                    packet.dts, packet.pts = packet.dts + shift, packet.pts and packet.pts + shift
                    has_skipped = has_skipped and shift > 0
                if has_skipped or ("mpegts" in self._formats and self._is_cut(previous, packet)):
                    self._note_fault(packet)
                previous = packet if packet.pos is not None else previous
                count, last_slot, has_skipped = count + 1, packet.dts or 0, False
            yield packet
        self._check_whole(count if from_start and not shift else None, last_slot, latest)

    def _is_cut(self, before: Any, after: Any) -> bool:
        """Whether MPEG-TS lost packets at a jump in time; FFmpeg flags that only in long frames."""
        if before is None or None in (before.dts, after.dts, after.pos):
            return False
        if not self._is_gap((after.dts - before.dts) * self._tick):
            return False
        with self._path.open("rb") as file:
            file.seek(before.pos)
            data = np.frombuffer(file.read(min(after.pos - before.pos, 2**24) + 192), np.uint8)
        for size, start in ((188, 0), (192, 4), (192, 0)):  # camcorders add 4 bytes to each
            heads = data[: len(data) // size * size].reshape(-1, size)[:, start : start + 4]
            if (heads[:, 0] == 0x47).all():
                ours = (heads[:, 1] % 32 == self._stream.id >> 8) & (
                    heads[:, 2] == self._stream.id % 256
                )
                # A counter of four bits numbers them. Files that were joined start it anew.
                return not after.is_keyframe and bool((np.diff(heads[ours, 3]) % 16 > 1).any())
        return True

    def _slots_lost(self, packet: Any) -> int:
        """AVI times its frames by counting them, so only its index shows what a hole held."""
        entries = self._stream.index_entries
        i = bisect_right(range(len(entries)), packet.pos, key=lambda i: entries[i].pos) - 1
        is_listed = i >= 0 and packet.pos - entries[i].pos <= 8  # the chunk's header
        return max(entries[i].timestamp - packet.dts, 0) if is_listed else 0

    def _check_whole(self, packets: int | None, last_slot: int, latest: float) -> None:
        """Compare what was read with the header's promise: FFmpeg ends a cut file silently."""
        stream, duration = self._stream, self._container.duration
        # The index, unlike the frame count, leaves out empty slots and what an edit list hides.
        entries = stream.index_entries
        is_short = packets is not None and packets < len(entries) - 1
        if "mov" in self._formats:
            last = entries[len(entries) - 1] if len(entries) else None
            is_cut = last is not None and last.pos + last.size > self._path.stat().st_size
            is_cut = is_cut or is_short
        elif "avi" in self._formats:
            # Empty slots count as frames, so a shortfall also needs the file to be the wrong size.
            with self._path.open("rb") as file:
                declared = int.from_bytes(file.read(8)[4:], "little") + 8
            is_finished = 8 < declared < 2**32 - 1
            is_cut = is_short or (
                is_finished
                and last_slot + 1 < stream.frames
                and declared != self._path.stat().st_size
            )
        else:
            is_cut = bool(latest and duration) and latest < duration / av.time_base - max(
                2 / self._fps, 0.25
            )
        if is_cut:
            raise self._broken("truncated: its header promises more frames than it holds")

    def _frames_from(self, seconds: float) -> Iterator[Stamped]:
        if seconds < _SEEK_FROM or not self.can_seek:
            return super()._frames_from(seconds)
        try:
            # With a margin, since frames just before a key frame may be stored after it.
            margin = REORDERING / self._fps
            self._container.seek(
                int((max(seconds - margin, 0) + self._origin) / self._tick), stream=self._stream
            )
        except av.FFmpegError as error:
            raise self._broken(f"cannot reach {seconds:.2f} s ({error.strerror})") from error
        return self._stamped(from_start=False)
