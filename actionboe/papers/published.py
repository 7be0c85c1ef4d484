"""Figures printed in the D-STBoE paper (Sensors 19(12), 2019). None of them is our measurement."""

DICTIONARY_SECONDS = {50: 92.20, 100: 198.35, 200: 369.45, 300: 524.12}
"""Table 1, by the words for each class."""

KERNEL_BY_CODING = {
    "one_vs_one": {"gaussian": 96.7, "linear": 95.5, "polynomial": 94.5},
    "one_vs_all": {"gaussian": 98.6, "linear": 97.1, "polynomial": 96.7},
    "ordinal": {"gaussian": 95.7, "linear": 94.7, "polynomial": 94.0},
    "binary_complete": {"gaussian": 97.7, "linear": 96.4, "polynomial": 95.8},
    "dense_random": {"gaussian": 98.5, "linear": 97.2, "polynomial": 96.6},
    "sparse_random": {"gaussian": 98.5, "linear": 97.7, "polynomial": 96.7},
}
"""Table 2: per cent on UCF Sports."""

ACCURACIES: dict[str, dict[str | int, float]] = {
    "KTH": {"D-STBoE": 99.21, "BoE": 99.51, 44: 99.8, 55: 97.5, 56: 95.18, 57: 94.99, 58: 94.6},
    "UCF Sports": {
        "D-STBoE": 98.6, "BoE": 97.33, 43: 91.8, 42: 90.0, 59: 91.0, 55: 91.4, 60: 95.6, 61: 96.0,
        56: 88.6, 62: 92.7, 63: 95.5, 64: 90.7, 65: 89.7, 66: 88.0, 67: 86.6, 68: 86.5, 69: 86.7,
        8: 87.3,
    },
    "UCF11": {
        "D-STBoE": 96.94, 43: 98.76, 59: 85.9, 55: 91.37, 70: 84.6, 65: 86.1, 66: 84.1, 68: 75.8,
    },
    "UCF50": {"D-STBoE": 94.1, 71: 93.0, 72: 92.3, 5: 91.7, 66: 91.2},
}  # fmt: skip
"""Tables 3 to 6, in per cent. Other work goes by its number in the paper's references."""
