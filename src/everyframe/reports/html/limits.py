"""What bounds the size of a page, however long the video and however much is wrong with it."""

MAX_EMBEDDED_VIDEO_BYTES = 24 * 1024**2
MAX_EMBEDDED_BYTES = 48 * 1024**2
"""For all of a page's videos together."""
MAX_PAGE_FINDINGS = 500
MAX_PAGE_PICTURES = 24
MAX_PAGE_STEPS = 2000
MAX_PLOTTED_POINTS = 4000
MAX_WINDOWS = 20_000
MAX_SEARCHED_LINES = 40_000
MAX_SEARCHED_PLACES = 100_000
MAX_INDEX_THUMBNAILS = 1000
