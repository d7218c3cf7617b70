"""The tiles of each gallery of findings. Only the faults are staged: every kind, box, time and sentence is real."""
