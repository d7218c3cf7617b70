from contract.case import Case

CASES = [
    Case({"path": "clip.mp4", "text": "Order confirmed"}),
    Case({"path": "clip.mp4", "template": "template.png"}, media=("path", "template")),
]
