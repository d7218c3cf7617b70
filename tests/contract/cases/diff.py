from contract.case import Case

CASES = [Case({"path": "clip.mp4", "golden": "frame.png", "mask_out": "mask.png"}, media=("path", "golden"))]
