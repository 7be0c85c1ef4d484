"""Encoded video, decoded in order with PyAV and shown as a player would show them."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import chain
from types import SimpleNamespace
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from actionboe.core.errors import VideoError
from actionboe.video.clips import DEFAULT_FPS, as_frames, deep_white
from actionboe.video.skipping import Skipper
from actionboe.video.sources import MAX_PIXELS, Picture, Source
from actionboe.video.timestamps import CLOCK_JUMP, REORDERING, Stamped, in_order, without_strays

_FULL_RANGE_LUMA = {"gray", "yuvj420p", "yuvj422p", "yuvj444p"}
_LUMA_FIRST = _FULL_RANGE_LUMA | {"yuv420p", "yuv422p", "yuv444p", "yuv411p", "yuv410p", "nv12"}
_GLITCH = 0.25  # seconds; a shorter gap is played over, as players do
_PREVIEW = 0.25  # a stream with under this share of another's pixels a second is a preview of it
# MPEG-TS would give up on a hole of over 64 KiB.
OPTIONS = {"max_pixels": str(MAX_PIXELS), "resync_size": str(2**31 - 1)}


def _orientation(frame: Any) -> tuple[bool, tuple[int, ...]]:
    """Whether to swap a picture's axes for display, and which of them to reverse after that."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    # A stored pixel (x, y) is shown at (a x + c y, b x + d y).
    a, b, c, d = (1, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]
    transposed = bool(abs(b) > abs(a))
    return transposed, tuple(
        axis for axis, sign in enumerate((b, c) if transposed else (d, a)) if sign < 0
    )


def _is_deep(frame: Any) -> bool:
    """Whether grey or RGB takes 16 bits, of which a camera may fill only the lowest 10 or 12."""
    layout = frame.format
    return layout.components[0].bits == 16 and (layout.is_rgb or layout.name.startswith("gray"))


def _rate(stream: Any) -> float:
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)


def _film(streams: Any) -> Any:
    """Choose the stream that a player shows: the default, unless it is a cover or a preview."""

    def pixel_rate(stream: Any) -> float:
        decoder = stream.codec_context
        if decoder is None or stream.frames == 1:
            return 0
        return decoder.height * decoder.width * min(_rate(stream), 60)

    films = [each for each in streams if not each.disposition & av.stream.Disposition.attached_pic]
    most = max(map(pixel_rate, films), default=0)
    films = [each for each in films if pixel_rate(each) > _PREVIEW * most] or films
    return max(
        films, key=lambda s: bool(s.disposition & av.stream.Disposition.default), default=None
    )


class DecodedSource(Source):
    """Encoded video. Rotation and pixel aspect are applied, and damage is skipped and noted."""

    can_seek = False

    def __init__(self, name: str, file: Any, threads: int, **options: str) -> None:
        self.name, self._reformatter, self._converting = name, VideoReformatter(), threading.Lock()
        self._faults: list[float] = []  # stream times near which something could not be read
        try:
            self._container: Any = av.open(file, "r", options=OPTIONS | options)
        except av.FFmpegError as error:
            raise VideoError(
                f"{name}: cannot be opened; it is not a video, or is truncated or was never "
                f"finished ({error.strerror})"
            ) from error
        try:
            self._read_header(threads)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._container.close()

    def twin(self) -> Self:
        twin = super().twin()
        twin._reformatter = VideoReformatter()
        return twin

    def _read_header(self, threads: int) -> None:
        container = self._container
        self._stream = stream = _film(container.streams.video)
        if stream is None or container.format.name == "tty":  # FFmpeg would render a text file
            raise VideoError(f"{self.name}: has no video stream")
        decoder = stream.codec_context
        if decoder is None:
            raise VideoError(f"{self.name}: FFmpeg has no decoder for its video")
        self._check_size(decoder.height, decoder.width)
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        decoder.thread_type, decoder.thread_count = "AUTO", threads
        self._formats, self._tick = set(container.format.name.split(",")), float(stream.time_base)
        self._fps = _rate(stream)
        self._frames = self._stamped()
        self._first = time, first = next(self._frames, (None, None))
        if first is None:
            raise VideoError(
                f"{self.name}: no frame decodes; the file is damaged, or its frames are over the "
                f"limit of {MAX_PIXELS:,} pixels"
            )
        self._origin = time or 0.0
        if "avi" not in self._formats and container.start_time is not None:
            self._origin = min(self._origin, container.start_time / av.time_base)
        if time is None and stream.guessed_rate:  # a bare stream has no container to ask
            self._fps = float(stream.guessed_rate)
        self._transposed, self._flips = _orientation(first)
        size = first.height, max(round(first.width * float(stream.sample_aspect_ratio or 1)), 1)
        height, width = size[::-1] if self._transposed else size
        self._describe(height, width, self._fps, self._duration())
        if _is_deep(first):
            self._white = deep_white(
                map(self._pixels, (Picture(0, 0, f) for f in [first, *self._samples()]))
            )

    def _duration(self) -> float | None:
        return None

    def _samples(self) -> Iterator[Any]:
        """Frames from all over the video, if those can be had."""
        return iter(())

    def _packets(self, from_start: bool) -> Iterator[Any]:
        return self._container.demux(self._stream)

    def _stamped(self, from_start: bool = True) -> Iterator[Stamped]:
        stamped: Iterator[Stamped] = (
            (None if frame.pts is None else frame.pts * self._tick, frame)
            for frame in self._decode(from_start)
        )
        if "avi" in self._formats and self._stream.codec_context.has_b_frames:
            stamped = in_order(stamped, self._tick)
        return without_strays(stamped, 1 / self._fps)

    def _note_fault(self, item: Any) -> None:
        if item.pts is not None or item.dts is not None:
            self._faults.append((item.dts if item.pts is None else item.pts) * self._tick)

    def _decode(self, from_start: bool) -> Iterator[Any]:
        decoder, decoded, failure = self._stream.codec_context, False, None
        # Only these store a true display time for each picture, on a clock that never jumps.
        is_timed = decoder.name == "h264" and {"mov", "matroska"} & self._formats
        skipper = Skipper(decoder, self._tick) if is_timed else None
        try:
            for packet in self._packets(from_start):
                if not packet.size and (packet.pts is not None or packet.dts is not None):
                    continue  # a repeated picture; the decoder would take it for the end
                ticks = self.ticks and self.ticks._replace(start=self.ticks.start + self._origin)
                try:
                    frames = skipper.decode(packet, ticks) if skipper else decoder.decode(packet)
                except av.InvalidDataError as error:
                    if decoded:  # before that, a recording may just start between key frames
                        failure = error
                        self._note_fault(packet)
                    continue
                for item in (packet, *frames):
                    if item.is_corrupt:
                        self._note_fault(item)
                if frames and packet.size:
                    decoded, failure = True, None
                yield from frames
            if failure is not None:
                raise failure
        except av.FFmpegError as error:
            raise self._broken(f"damaged or truncated ({error.strerror})") from error

    def _broken(self, cause: str) -> VideoError:
        return VideoError(f"{self.name}: {cause}; it breaks at {self.end:.2f} s")

    def _frames_from(self, seconds: float) -> Iterator[Stamped]:
        return chain([self._first], self._frames)

    def _is_gap(self, seconds: float) -> bool:
        """Whether a step between two pictures is too long to play over."""
        return seconds > max(_GLITCH, 2.5 / self._fps)

    def _is_hole(self, start: float, end: float) -> bool:
        """Whether pictures were lost in a gap, and not left out by a camera of variable rate."""
        if not self._is_gap(end - start):
            return False
        reach = 2 * REORDERING / self._fps  # threads and reordering report a fault late
        self._faults.sort()
        return bisect_left(self._faults, start - reach) < bisect_right(self._faults, end + reach)

    def pictures(self, skip_to: float = 0.0) -> Iterator[Picture]:
        origin, last, lost_from, content = self._origin, -np.inf, None, None
        may_jump = self._container.format.flags & av.format.Flags.ts_discont.value
        for number, (stamp, frame) in enumerate(self._frames_from(skip_to)):
            time = self.end if stamp is None else stamp - origin
            if number and self._is_hole(last + origin, time + origin):
                lost_from = self.end if lost_from is None else lost_from
            elif may_jump and number and not -1 < time - last < CLOCK_JUMP:
                origin, time = origin + time - self.end, self.end
            last = time = max(time, last)
            lasts = frame.duration * self._tick if frame.duration and stamp is not None else 0
            # Coarse clocks round durations, so one close to the usual is the usual.
            self.end = time + (
                lasts if abs(lasts - 1 / self._fps) > 1e-3 and lasts else 1 / self._fps
            )
            is_skipped = isinstance(frame, av.Packet)
            content = content if is_skipped else frame
            if lost_from is not None and not is_skipped and frame.key_frame:
                # The pictures before a key frame build on what was lost.
                self.damaged.append((lost_from, time))
                lost_from = None
            if lost_from is None:
                yield Picture(number, time, content)
        if lost_from is not None:
            self.damaged.append((lost_from, self.end))

    def draw(self, picture: Picture, out: NDArray[np.uint8]) -> None:
        frame = picture.content
        layout = frame.format.name
        if self._white:
            deep = self._convert(frame, "gray16le").to_ndarray()
            luma, layout = as_frames(deep[None], self._white)[0], "gray"
        else:
            if layout not in _LUMA_FIRST or frame.planes[0].line_size < 0:
                frame, layout = self._convert(frame, "gray"), "gray"
            plane = frame.planes[0]
            luma = np.frombuffer(plane, np.uint8).reshape(frame.height, plane.line_size)
        size = frame.height, frame.width
        if self.window is not None:
            upright = self._upright(luma[:, : frame.width])
            part = np.flip(upright[self._inside(*upright.shape)], self._flips)
            luma = part.T if self._transposed else part
            size = luma.shape
        studio_range = layout not in _FULL_RANGE_LUMA and frame.color_range != ColorRange.JPEG
        is_upright = not (self._transposed or self._flips)
        stored = (
            out if is_upright else np.empty((out.T if self._transposed else out).shape, np.uint8)
        )
        self._resize(luma, size, stored, studio_range)
        if not is_upright:
            out[:] = self._upright(stored)

    def _upright(self, stored: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return np.flip(stored.swapaxes(0, 1) if self._transposed else stored, self._flips)

    def colour(self, picture: Picture, height: int, width: int) -> NDArray[np.uint8]:
        if self.window is not None or self._white:
            return super().colour(picture, height, width)
        if self._transposed:
            height, width = width, height
        frame = self._convert(picture.content, "rgb24", height=height, width=width)
        return np.ascontiguousarray(self._upright(frame.to_ndarray()))

    def _pixels(self, picture: Picture) -> NDArray[Any]:
        frame = self._convert(picture.content, "rgb48le" if _is_deep(picture.content) else "rgb24")
        return self._upright(frame.to_ndarray())

    def _convert(self, frame: Any, layout: str, **size: int) -> Any:
        try:
            with self._converting:  # twins share frames, whose colour tags a conversion sets
                return self._reformatter.reformat(
                    frame, format=layout, interpolation="AREA", dst_color_range=ColorRange.JPEG,
                    threads=1, **size,
                )  # fmt: skip
        except av.FFmpegError as error:
            raise self._broken(f"cannot convert {frame.format.name} ({error.strerror})") from error


class PipeSource(DecodedSource):
    """Encoded video that arrives on an open binary file, and is decoded as soon as it does."""

    def __init__(self, name: str, file: Any) -> None:
        # read1 returns what has come, where read would wait for a full buffer.
        read, interrupts = getattr(file, "read1", file.read), list[KeyboardInterrupt]()

        def read_until_interrupted(size: int) -> bytes:
            try:
                return b"" if interrupts else read(size)
            except KeyboardInterrupt as interrupt:  # PyAV would print it, and go on waiting
                interrupts.append(interrupt)
                return b""

        self._interrupts, reader = interrupts, SimpleNamespace(read=read_until_interrupted)
        # A playlist on the pipe must not make FFmpeg open the files or addresses that it lists.
        try:
            super().__init__(name, reader, 1, protocol_whitelist="none", analyzeduration="1000000")
        finally:
            self._pass_on_interrupt()

    def _packets(self, from_start: bool) -> Iterator[Any]:
        try:
            for packet in super()._packets(from_start):
                self._pass_on_interrupt()
                yield packet
        finally:
            self._pass_on_interrupt()

    def _pass_on_interrupt(self) -> None:
        if self._interrupts:
            raise self._interrupts[0]
