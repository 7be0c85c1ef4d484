from .boxes import read_boxes as read_boxes
from .clips import Clip as Clip
from .clips import Video as Video
from .datasets import Dataset as Dataset
from .datasets import load_dataset as load_dataset
from .errors import InputError as InputError
from .errors import UnreadableClipsError as UnreadableClipsError
from .errors import VideoError as VideoError

__version__: str
