"""Self-contained HTML pages: one for a result, and an index of many."""
