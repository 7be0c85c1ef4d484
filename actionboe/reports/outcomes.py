"""What came of scanning one video of many, whether it went well or not."""

from dataclasses import dataclass, field
from typing import Any

from actionboe.core.summaries import name_some
from actionboe.detection.results import Detection


@dataclass
class Outcome:
    """What came of one video: a `Detection` for each region, or one for the whole picture.

    `error` says why the scan ended early or never began, and `interrupt` is the Ctrl-C that ended
    it, which the caller raises once the results are safe.
    """

    clip: Any
    detections: list[Detection] = field(default_factory=list)
    error: str | None = None
    interrupt: KeyboardInterrupt | None = None

    @property
    def problems(self) -> list[str]:
        """A line for the stretches that could not be read, and one for the `error`."""
        lines = [self.error] if self.error else []
        if spans := sorted({tuple(span) for found in self.detections for span in found.damaged}):
            times = name_some((f"{start:.2f} to {end:.2f} s" for start, end in spans), 10)
            lines.insert(0, f"{self.clip}: is damaged from {times}; that time is left out")
        return lines
