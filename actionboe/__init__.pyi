from .annotations import Annotations as Annotations
from .annotations import Bout as Bout
from .annotations import Recording as Recording
from .annotations import load_annotations as load_annotations
from .boxes import read_boxes as read_boxes
from .clips import Clip as Clip
from .clips import Video as Video
from .datasets import Dataset as Dataset
from .datasets import load_dataset as load_dataset
from .downloads import fetch_dataset as fetch_dataset
from .errors import InputError as InputError
from .errors import UnreadableClipsError as UnreadableClipsError
from .errors import VideoError as VideoError
from .inspection import check_dataset as check_dataset

__version__: str
from .cache import FeatureCache as FeatureCache
from .extraction import Extractor as Extractor
from .features import Features as Features
from .harris import Harris3D as Harris3D
from .harris import harris3d as harris3d
from .interest_points import InterestPoints as InterestPoints
from .kmeans import k_means as k_means
from .sift import SIFT3D as SIFT3D
from .sift import sift3d as sift3d
from .video import probe_video as probe_video
from .video import read_video as read_video
