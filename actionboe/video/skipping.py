"""Sparing the decoder the pictures between ticks, where no other picture builds on them."""

from bisect import bisect_right, insort
from collections.abc import Iterator
from typing import Any

from actionboe.video.sources import Ticks


class Skipper:
    """Feeds an H.264 decoder. The packet of a picture that is skipped comes out in its place.

    Only a picture that is stored after a later one is skipped, since then its end is known.
    """

    def __init__(self, decoder: Any, tick: float) -> None:
        self._decoder, self._tick = decoder, tick
        self._waiting: list[int] = []  # the stamps that have gone in and not yet come out
        self._unwanted: dict[int, Any] = {}
        self._may_skip = False

    def decode(self, packet: Any, ticks: Ticks | None) -> list[Any]:
        """Decode a packet, if it may show at one of `ticks`, which are in the stream's own time."""
        is_unwanted = False
        if packet.pts is not None and not packet.is_discard:
            place = bisect_right(self._waiting, packet.pts)
            if ticks and self._may_skip and place < len(self._waiting):
                is_unwanted = ticks.miss(packet.pts * self._tick, self._waiting[place] * self._tick)
            insort(self._waiting, packet.pts)
        if is_unwanted:
            self._unwanted[packet.pts] = packet
        self._decoder.skip_frame = "NONREF" if is_unwanted else "DEFAULT"
        return [each for frame in self._decoder.decode(packet) for each in self._up_to(frame)]

    def _up_to(self, frame: Any) -> Iterator[Any]:
        # Fields may each have a packet, and one of a pair must not be skipped alone.
        self._may_skip = not frame.interlaced_frame
        is_in_turn = True  # a stray stamp overtakes pictures that are yet to come
        while self._waiting and frame.pts is not None and self._waiting[0] <= frame.pts:
            skipped = self._unwanted.pop(self._waiting.pop(0), None)
            is_in_turn = is_in_turn and skipped is not None and skipped.pts < frame.pts
            if is_in_turn:
                yield skipped
        yield frame
