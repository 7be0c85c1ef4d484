from .clips import Clip as Clip
from .clips import Video as Video
from .errors import InputError as InputError
from .errors import UnreadableClipsError as UnreadableClipsError
from .errors import VideoError as VideoError

__version__: str
