from contract.case import Case

CASES = [Case({"path": "clip.mp4", "out": "drafted.yaml", "schema_out": "rules.schema.json"})]
