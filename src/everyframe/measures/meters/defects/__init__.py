"""Figures for every frame (`picture`, `step`, `figures`), and the faults that they show (`judging`)."""
