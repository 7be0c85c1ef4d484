"""Finding a backbone's folder again, although a saved model holds no path.

The model holds the folder's name and fingerprint. Where the folder lies is noted on the machine
that saves the model.
"""

from contextlib import suppress
from os import fsdecode, fsencode
from pathlib import Path

from actionboe.core.authorship import state_folder
from actionboe.core.errors import InputError
from actionboe.core.outputs import StrPath, atomic_path
from actionboe.features.cache import digest
from actionboe.features.pretrained.checkpoint import open_checkpoint


def note_folder(backbone: StrPath) -> list[str | None]:
    """Remember where a backbone's folder is, and return the name and fingerprint to find it by."""
    folder = Path(backbone).expanduser().absolute()
    name, fingerprint = folder.resolve().name, _fingerprint(folder)
    # If no note can be written, the folder can still be given when loading.
    with suppress(OSError), atomic_path(_note(name, fingerprint)) as partial:
        partial.write_bytes(fsencode(folder))
    return [name, fingerprint]


def find_folder(name: str, fingerprint: str | None, model: StrPath) -> str:
    """Look where the folder was noted, beside the `model` file, and in the working folder."""
    places = [Path(model).absolute().parent / Path(name).name, Path.cwd() / Path(name).name]
    with suppress(OSError):
        places.insert(0, Path(fsdecode(_note(name, fingerprint).read_bytes())))
    places = [place for place in places if place.is_dir()]
    if not places:
        raise InputError(
            f"{model}: needs the backbone that was in a folder named {name!r}. Put that folder "
            "beside the model, or give it as load_model(..., backbone=FOLDER)"
        )
    # If none matches, the extractor refuses the first, and says why.
    return str(next((p for p in places if _fingerprint(p) == fingerprint), places[0]))


def _note(name: str, fingerprint: str | None) -> Path:
    return state_folder() / "backbones" / digest(name, fingerprint)


def _fingerprint(folder: Path) -> str | None:
    with suppress(InputError):
        return open_checkpoint(folder).fingerprint
    return None
