"""Video files, decoded in order with PyAV and shown as a player would show them."""

import heapq
from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from actionboe.core.errors import VideoError
from actionboe.core.parallel import n_workers
from actionboe.video.clips import DEFAULT_FPS
from actionboe.video.sources import MAX_PIXELS, Picture, Source, VideoInfo

_FULL_RANGE_LUMA = {"gray", "yuvj420p", "yuvj422p", "yuvj444p"}
_LUMA_FIRST = _FULL_RANGE_LUMA | {"yuv420p", "yuv422p", "yuv444p", "yuv411p", "yuv410p", "nv12"}
_REORDERING = 16  # the most frames by which H.264 lets a picture be out of order
_CLOCK_JUMP = 10.0  # seconds; a longer gap in a broadcast stream is a reset of its clock
_SEEK_FROM = 5.0  # seconds; nearer starts are quicker to decode to


def _orientation(frame: Any) -> tuple[bool, tuple[int, ...]]:
    """Whether to swap a picture's axes for display, and which of them to reverse after that."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    # A stored pixel (x, y) is shown at (a x + c y, b x + d y).
    a, b, c, d = (1, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]
    transposed = bool(abs(b) > abs(a))
    return transposed, tuple(
        axis for axis, sign in enumerate((b, c) if transposed else (d, a)) if sign < 0
    )


class FileSource(Source):
    """A video file. Rotation and pixel aspect are applied, and a cut file is an error."""

    def __init__(self, path: Path) -> None:
        self.name, self._path, self._reformatter = str(path), path, VideoReformatter()
        if path.stat().st_size == 0:
            raise VideoError(f"{path}: the file is empty")
        try:
            # An absolute path cannot be mistaken for a URL.
            self._container: Any = av.open(
                str(path.absolute()), options={"max_pixels": str(MAX_PIXELS)}
            )
        except av.FFmpegError as error:
            raise VideoError(
                f"{path}: cannot be opened; it is not a video, or is truncated or was never "
                f"finished ({error.strerror})"
            ) from error
        try:
            self._read_header()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._container.close()

    def _read_header(self) -> None:
        container = self._container
        cover = av.stream.Disposition.attached_pic
        films = [stream for stream in container.streams.video if not stream.disposition & cover]
        if not films or container.format.name == "tty":  # FFmpeg would render a text file
            raise VideoError(f"{self.name}: has no video stream")
        self._stream = stream = films[0]
        decoder = stream.codec_context
        if decoder is None:
            raise VideoError(f"{self.name}: FFmpeg has no decoder for its video")
        self._check_size(decoder.height, decoder.width)
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        decoder.thread_type, decoder.thread_count = "AUTO", min(n_workers(), 16)
        self._formats, self._tick = container.format.name.split(","), float(stream.time_base)
        self._fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
        self._frames = self._decode()
        self._first = first = next(self._frames, None)
        if first is None:
            raise VideoError(
                f"{self.name}: no frame decodes; the file is damaged, or its frames are over the "
                f"limit of {MAX_PIXELS:,} pixels"
            )
        self._origin = (first.pts or 0) * self._tick
        if "avi" not in self._formats and container.start_time is not None:
            self._origin = min(self._origin, container.start_time / av.time_base)
        if first.pts is None and stream.guessed_rate:  # a bare stream has no container to ask
            self._fps = float(stream.guessed_rate)
        self._transposed, self._flips = _orientation(first)
        size = first.height, max(round(first.width * float(stream.sample_aspect_ratio or 1)), 1)
        self._check_size(*size)
        height, width = size[::-1] if self._transposed else size
        duration = container.duration and container.duration / av.time_base
        if stream.duration:
            duration = (stream.duration + (stream.start_time or 0)) * self._tick
            duration -= 0 if "avi" in self._formats else self._origin
        self.info = VideoInfo(height, width, self._fps, duration or None)

    def _decode(self, from_start: bool = True) -> Iterator[Any]:
        stream, decoder = self._stream, self._stream.codec_context
        packets, decoded, last_slot, latest = 0, False, 0, 0.0
        # These only state the length of their longest stream, so all of them are followed.
        follows_all = not {"matroska", "flv", "mxf"}.isdisjoint(self._formats)
        try:
            for packet in self._container.demux(*([] if follows_all else [stream])):
                if follows_all:
                    if packet.pts is not None:
                        ticks = packet.pts + (packet.duration or 0)
                        latest = max(latest, ticks * float(packet.time_base))
                    if packet.stream is not stream:
                        continue
                if packet.size:
                    packets, last_slot = packets + 1, packet.dts or 0
                elif packet.pts is not None or packet.dts is not None:
                    continue  # a repeated picture; the decoder would take it for the end
                try:
                    frames = decoder.decode(packet)
                except av.InvalidDataError:
                    if decoded:
                        raise
                    continue  # a recording may start between key frames
                decoded = decoded or bool(frames)
                yield from frames
        except av.FFmpegError as error:
            raise self._broken(f"damaged or truncated ({error.strerror})") from error
        self._check_whole(packets if from_start else None, last_slot, latest)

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

    def _broken(self, cause: str) -> VideoError:
        return VideoError(f"{self.name}: {cause}; it breaks at {self.end:.2f} s")

    def _stamped(self, frames: Iterator[Any]) -> Iterator[tuple[int | None, Any]]:
        if "avi" not in self._formats or not self._stream.codec_context.has_b_frames:
            yield from ((frame.pts, frame) for frame in frames)
            return
        # AVI stores no display times: the frames come in the right order, their stamps do not.
        stamps: list[int] = []
        waiting: deque[Any] = deque()
        for frame in frames:
            heapq.heappush(stamps, max(stamps, default=0) + 1 if frame.pts is None else frame.pts)
            waiting.append(frame)
            if len(waiting) > _REORDERING:
                yield heapq.heappop(stamps), waiting.popleft()
        yield from zip(sorted(stamps), waiting, strict=True)

    def _frames_from(self, seconds: float) -> Iterator[Any]:
        decoder = self._stream.codec_context
        is_indexed = {"mov", "matroska"} & set(self._formats) or (
            "avi" in self._formats and not decoder.has_b_frames
        )
        if seconds < _SEEK_FROM or not is_indexed:
            return chain([self._first], self._frames)
        try:
            # With a margin, since frames just before a key frame may be stored after it.
            margin = _REORDERING / self._fps
            self._container.seek(
                int((max(seconds - margin, 0) + self._origin) / self._tick), stream=self._stream
            )
        except av.FFmpegError as error:
            raise self._broken(f"cannot reach {seconds:.2f} s ({error.strerror})") from error
        return self._decode(from_start=False)

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        origin, last = self._origin, -np.inf
        may_jump = self._container.format.flags & av.format.Flags.ts_discont.value
        for number, (stamp, frame) in enumerate(self._stamped(self._frames_from(skip_to))):
            time = self.end if stamp is None else stamp * self._tick - origin
            if may_jump and number and not -1 < time - last < _CLOCK_JUMP:
                origin, time = origin + time - self.end, self.end
            last = time = max(time, last)
            lasts = frame.duration * self._tick if frame.duration and stamp is not None else 0
            # Coarse clocks round durations, so one close to the usual is the usual.
            self.end = time + (
                lasts if abs(lasts - 1 / self._fps) > 1e-3 and lasts else 1 / self._fps
            )
            yield Picture(number, time, frame)

    def draw(self, picture: Picture, out: NDArray[np.uint8]) -> None:
        frame = picture.content
        layout = frame.format.name
        if layout not in _LUMA_FIRST or frame.planes[0].line_size < 0:
            frame, layout = self._convert(frame, "gray"), "gray"
        plane = frame.planes[0]
        luma = np.frombuffer(plane, np.uint8).reshape(frame.height, plane.line_size)
        studio_range = layout not in _FULL_RANGE_LUMA and frame.color_range != ColorRange.JPEG
        is_upright = not (self._transposed or self._flips)
        stored = (
            out if is_upright else np.empty((out.T if self._transposed else out).shape, np.uint8)
        )
        self._resize(luma, (frame.height, frame.width), stored, studio_range)
        if not is_upright:
            out[:] = self._upright(stored)

    def _upright(self, stored: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return np.flip(stored.swapaxes(0, 1) if self._transposed else stored, self._flips)

    def colour(self, picture: Picture, height: int, width: int) -> NDArray[np.uint8]:
        if self._transposed:
            height, width = width, height
        frame = self._convert(picture.content, "rgb24", height=height, width=width)
        return np.ascontiguousarray(self._upright(frame.to_ndarray()))

    def _convert(self, frame: Any, layout: str, **size: int) -> Any:
        try:
            return self._reformatter.reformat(
                frame,
                format=layout,
                interpolation="AREA",
                dst_color_range=ColorRange.JPEG,
                threads=1,
                **size,
            )
        except av.FFmpegError as error:
            raise self._broken(f"cannot convert {frame.format.name} ({error.strerror})") from error
