"""Tables of bouts for tests, and what they load as."""

import json

from actionboe import load_annotations
from footage import write_lines

PLAIN = "video,start,end,label"
TABULAR = "Observation id,Subject,Behavior,Modifier #1,Behavior type,Time,Media file name"


def bouts(annotations):
    """Each recording's bouts, by the stem of its video and its region."""
    return {
        "/".join(filter(None, (r.clip.path.stem, r.region))): [
            (b.start, b.end, b.label) for b in r.bouts
        ]
        for r in annotations.recordings
    }


def scored(annotations):
    return [recording.scored_spans() for recording in annotations.recordings]


def load(folder, *lines, name="t.csv", **options):
    return load_annotations(write_lines(folder / name, *lines), **options)


def write_project(path, **observations):
    """A BORIS project with the states x and y and the point event p. Events get their comment."""
    kinds = {"x": "State event", "y": "State event with coding map", "p": "Point event"}
    ethogram = {str(i): {"code": code, "type": kinds[code]} for i, code in enumerate(kinds)}
    usual = {"type": "MEDIA", "file": {"1": ["C:/lab/a.mkv"], "2": []}, "time offset": 0.0}
    content = {
        name: usual | own | {"events": [[*event, ""] for event in own["events"]]}
        for name, own in observations.items()
    }
    path.write_text(json.dumps({"behaviors_conf": ethogram, "observations": content}))
    return path
