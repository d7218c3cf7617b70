from contract.case import Case

CASES = [Case({"path": "other.mp4", "text": "Payment failed", "shots": "shots"})]
