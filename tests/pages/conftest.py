from support.browser import chromium
from support.pages import visit

__all__ = ["chromium", "visit"]
