"""Builds the text index by running OCR only on what changed.

`meter` has the steps for one frame, and is the place to start. Each step has a module:

1. `known_lines` keeps the lines that are still in their places, by the comparison in `line_match`.
2. `tracker` finds the lines that moved.
3. `region_proposal` chooses the `patches` of the frame that may hold new text, from the masks in `changes`. Where
   the picture moves, `footage` chooses as many as a `budget` pays for, helped by `lettering`.
4. `detect` runs the text detector on those patches, and fits a box to each line.
5. `recognition_cache` reads each line, unless it looks like one that was read before.
6. `backdating` looks for each new line in the last few frames, in case it was found late.
7. `smoothing` corrects brief misreadings at the end.

Where the lines of like pictures are known beforehand, `familiar` stands in for steps 4 and 5.
"""
